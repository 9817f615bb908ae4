"""`filterd backtest`."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from filterd.cli.flags import with_settings
from filterd.cli.reading import FieldOption, Reader, WholePagesOption
from filterd.core.errors import FilterdError
from filterd.service.settings import DeploymentSettings, read_since

if TYPE_CHECKING:
    from filterd.core.records import Document


@with_settings(DeploymentSettings, lazy=True)
def backtest(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model from `train`.")],
    documents: Annotated[
        list[Path] | None, typer.Argument(metavar="DOCS", help="Files, folders, or - for standard input.")
    ] = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="7d|TIME|earliest", help="Read the input topic from then on; of DOCS, those dated since."),
    ] = None,
    against: Annotated[Path | None, typer.Option(metavar="MODEL", help="Show what changed since this model.")] = None,
    profile: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this profile. Repeatable.")] = None,
    report: Annotated[
        Path | None, typer.Option("--report", "-o", metavar="FILE", help="Also write an HTML report with plots.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print all findings as JSON.")] = False,
    show: Annotated[int, typer.Option(min=1, max=100, metavar="N", help="Documents in each list.")] = 5,
    field: FieldOption = None,
    whole_pages: WholePagesOption = False,
    *,
    settings: Callable[[], DeploymentSettings],
) -> None:
    """Show what the profiles would have caught in past documents, and what they just missed."""
    if not documents and since is None:
        raise FilterdError("give files of documents, or read the input topic with --since, as in --since 7d")
    start = "earliest" if since is None else read_since(since)
    if start == "latest":
        raise FilterdError("--since latest leaves no documents; give a time, or a duration such as 7d")
    import msgspec

    from filterd.cli.backtest_summary import summarise
    from filterd.cli.terminal import say, show_progress
    from filterd.model.file import load_model
    from filterd.offline.backtest import simulation
    from filterd.offline.backtest.report import render

    if report is not None:
        _check_report_path(report, documents or [])
    reader = Reader(field, whole_pages)
    batches = _dated_since(reader.batches(documents), start) if documents else _from_topic(settings(), start, reader)
    with show_progress() as progress:
        findings = simulation.backtest(
            load_model(model),
            batches,
            against=load_model(against) if against else None,
            profiles=profile or (),
            shown=show,
            progress=progress,
        )
    if report is not None:
        report.write_text(render(findings), encoding="utf-8")
    if as_json:
        print(msgspec.json.encode(findings).decode())
    else:
        print(summarise(findings, all_details=bool(profile), links=not documents))
    if report is not None:
        say(f"Wrote {report}")
    reader.finish()


def _dated_since(batches: Iterable[list["Document"]], start: str | float) -> Iterable[list["Document"]]:
    if isinstance(start, str):
        return batches
    return ([one for one in batch if one.timestamp and one.timestamp.timestamp() >= start] for batch in batches)


def _from_topic(settings: DeploymentSettings, start: str | float, reader: Reader) -> Iterator[list["Document"]]:
    from filterd.service.input.decoding import decoder_for
    from filterd.service.tools.history import batches_since
    from filterd.service.topics import connect

    reader.decoder = decoder_for(settings, reader.decoder.notices)
    with connect(settings) as topics:
        yield from batches_since(topics, start, reader.decoder, reader.reject)


def _check_report_path(report: Path, documents: list[Path]) -> None:
    """Fail before the long part, and never write over a document or a model that was mistaken for the report."""
    if report.suffix.lower() not in (".html", ".htm"):
        raise FilterdError(f"{report}: the report's name must end in .html")
    if not report.parent.is_dir():
        raise FilterdError(f"{report}: there is no folder {report.parent}")
    if any(report.resolve() == path.resolve() for path in documents):
        raise FilterdError(f"{report}: the report would replace one of the documents")


COMMANDS = [backtest]
