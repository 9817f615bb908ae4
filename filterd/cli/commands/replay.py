"""`filterd replay`."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from filterd.cli.reading import FieldOption, Reader
from filterd.cli.terminal import printable, show_progress
from filterd.errors import FilterdError

if TYPE_CHECKING:
    from filterd.engine import Engine
    from filterd.progress import Progress
    from filterd.records import Document


def replay(
    model: Annotated[Path, typer.Argument(help="A model file from `filterd train`.")],
    docs: Annotated[list[Path], typer.Argument(help="Files or folders of documents; - is standard input.")],
    output_format: Annotated[
        Literal["matches", "digests", "trec"],
        typer.Option("--format", help="JSON Lines of matches or digests, or a TREC run of each profile's best 1,000."),
    ] = "matches",
    feedback: Annotated[
        Path | None, typer.Option(metavar="QRELS", help="Let each profile learn the judgement of what it delivers.")
    ] = None,
    readable: Annotated[bool, typer.Option("--readable", help="Print matches and digests for people.")] = False,
    field: FieldOption = None,
) -> None:
    """Run a model over documents from files, as `run` would over a topic."""
    if feedback and output_format == "trec":
        raise FilterdError(
            "--feedback learns from deliveries, and --format trec has none; `evaluate` reads matches too"
        )
    import msgspec

    from filterd.engine import Engine
    from filterd.inputs.qrels import read_qrels
    from filterd.model.file import load_model
    from filterd.replay import replay as run_replay

    reader = Reader(field)
    qrels = read_qrels(feedback) if feedback else None
    engine = Engine(load_model(model))
    encode = _as_text if readable else msgspec.json.Encoder().encode_lines
    with show_progress() as progress:
        batches = _counted(reader.batches(docs), progress)
        if output_format == "trec":
            _print_run(engine, batches)
        else:
            for matches, digests in run_replay(engine, batches, digests=output_format == "digests", feedback=qrels):
                sys.stdout.buffer.write(encode(matches if output_format == "matches" else digests))
                sys.stdout.buffer.flush()
    reader.finish()


def _as_text(records: Sequence[object]) -> bytes:
    import msgspec

    from filterd.stream.tools.tailing import as_text

    return "".join(printable(f"{as_text(msgspec.to_builtins(record))}\n") for record in records).encode()


def _counted(batches: Iterable[list[Document]], progress: Progress) -> Iterator[list[Document]]:
    done = 0
    for batch in batches:
        yield batch
        done += len(batch)
        progress("documents", done, None)


def _print_run(engine: Engine, batches: Iterable[list[Document]]) -> None:
    from filterd.inputs.trec_names import as_in_a_run
    from filterd.ranking import rankings

    for profile, ranking in rankings(engine, batches):
        for rank, (doc_id, score) in enumerate(ranking, 1):
            print(as_in_a_run(profile), "Q0", as_in_a_run(doc_id), rank, repr(score), "filterd")


COMMANDS = [replay]
