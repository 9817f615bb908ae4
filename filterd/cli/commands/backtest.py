"""`filterd backtest`."""

from pathlib import Path
from typing import Annotated

import typer

from filterd.cli.reading import FieldOption, Reader, WholePagesOption
from filterd.core.errors import FilterdError


def backtest(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model from `train`.")],
    documents: Annotated[
        list[Path], typer.Argument(metavar="DOCS...", help="Files, folders, or - for standard input.")
    ],
    against: Annotated[Path | None, typer.Option(metavar="MODEL", help="Show what changed since this model.")] = None,
    profile: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this profile. Repeatable.")] = None,
    report: Annotated[
        Path | None, typer.Option("--report", "-o", metavar="FILE", help="Also write an HTML report with plots.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print all findings as JSON.")] = False,
    show: Annotated[int, typer.Option(min=1, max=100, metavar="N", help="Documents in each list.")] = 5,
    field: FieldOption = None,
    whole_pages: WholePagesOption = False,
) -> None:
    """Show what the profiles would have caught in past documents, and what they just missed."""
    import msgspec

    from filterd.cli.backtest_summary import summarise
    from filterd.cli.terminal import say, show_progress
    from filterd.model.file import load_model
    from filterd.offline.backtest import simulation
    from filterd.offline.backtest.report import render

    if report is not None:
        _check_report_path(report, documents)
    reader = Reader(field, whole_pages)
    with show_progress() as progress:
        findings = simulation.backtest(
            load_model(model),
            reader.batches(documents),
            against=load_model(against) if against else None,
            profiles=profile or (),
            shown=show,
            progress=progress,
        )
    if report is not None:
        report.write_text(render(findings), encoding="utf-8")
    print(msgspec.json.encode(findings).decode() if as_json else summarise(findings, all_details=bool(profile)))
    if report is not None:
        say(f"Wrote {report}")
    reader.finish()


def _check_report_path(report: Path, documents: list[Path]) -> None:
    """Fail before the long part, and never write over a document or a model that was mistaken for the report."""
    if report.suffix.lower() not in (".html", ".htm"):
        raise FilterdError(f"{report}: the report's name must end in .html")
    if not report.parent.is_dir():
        raise FilterdError(f"{report}: there is no folder {report.parent}")
    if any(report.resolve() == path.resolve() for path in documents):
        raise FilterdError(f"{report}: the report would replace one of the documents")


COMMANDS = [backtest]
