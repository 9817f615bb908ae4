"""`filterd replay`."""

from __future__ import annotations

import gc
import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from filterd.cli.reading import FieldOption, Reader, WholePagesOption
from filterd.cli.terminal import printable, say, show_progress
from filterd.core.errors import FilterdError
from filterd.core.options import INCLUDABLE, INCLUDE_HELP, choice, several

if TYPE_CHECKING:
    from filterd.core.candidates import Candidates
    from filterd.core.records import Document
    from filterd.engine.engine import Engine
    from filterd.routing.digests import Digest

_PRINTED_BYTES = 4 << 20  # at a time, roughly

_Count = Callable[[int], None]  # is told how many more documents are done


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
    save: Annotated[
        Path | None, typer.Option(metavar="MODEL", help="Write the model with what --feedback taught it.")
    ] = None,
    readable: Annotated[bool, typer.Option("--readable", help="Print matches and digests for people.")] = False,
    meta: Annotated[
        list[str] | None, typer.Option(metavar="KEY", help="A key or path to pass on, in place of url. Repeatable.")
    ] = None,
    include: Annotated[list[str] | None, typer.Option(metavar="snippet|document", help=INCLUDE_HELP)] = None,
    jobs: Annotated[int, typer.Option(min=0, max=256, help="Processes that match; 0 is one for each core.")] = 1,
    field: FieldOption = None,
    whole_pages: WholePagesOption = False,
) -> None:
    """Run a model over documents from files, as `run` would over a topic."""
    if feedback and output_format == "trec":
        raise FilterdError("--feedback learns from deliveries, and --format trec has none; `evaluate` reads matches")
    if save and not feedback:
        raise FilterdError("--save needs --feedback: without it the model learns nothing")
    if jobs != 1 and (feedback or output_format == "trec"):
        raise FilterdError(
            "--jobs cannot go with --feedback or --format trec, where a document depends on those before"
        )
    included = _read_include(include or [], output_format)
    from filterd.engine.engine import Engine
    from filterd.model.file import check_destination, load_model, save_model
    from filterd.offline.replay import replay as replay_serially
    from filterd.offline.trec.qrels import read_qrels

    if save:
        check_destination(save)
    reader, digests = Reader(field, whole_pages, meta or ()), output_format == "digests"
    qrels = read_qrels(feedback) if feedback else None
    engine = Engine(load_model(model), meta or ("url",), include=included, keep_old_judgements=save is not None)
    gc.freeze()
    gc.set_threshold(50_000)  # a batch makes thousands of objects that die by reference count
    with _counting_documents() as count:
        if jobs != 1:
            _print_in_parallel(engine, reader, docs, jobs or os.cpu_count() or 1, digests, readable, count)
        elif output_format == "trec":
            _print_run(engine, _counted(reader.batches(docs), count))
        else:
            batches = _counted(reader.batches(docs), count)
            for matches, closed in replay_serially(engine, batches, digests=digests, feedback=qrels):
                _print(closed if digests else matches, readable)
    if save:
        save_model(engine.export(), save)
    reader.finish()


def _read_include(values: list[str], output_format: str) -> tuple[str, ...]:
    if values and output_format != "matches":
        raise FilterdError(f"--include adds to matches, and --format {output_format} prints none")
    try:
        return several(choice(*INCLUDABLE))(values)
    except ValueError as error:
        raise FilterdError(f"--include {error}, not {','.join(values)!r:.80}") from None


@contextmanager
def _counting_documents() -> Iterator[_Count]:
    """Show the total so far as progress, and say at the end if there were no documents."""
    total = 0
    with show_progress() as progress:

        def count(documents: int) -> None:
            nonlocal total
            total += documents
            progress("documents", total, None)

        yield count
    if not total:
        say("filterd: the input holds no documents")


def _counted(batches: Iterable[Sequence[Document]], count: _Count) -> Iterator[Sequence[Document]]:
    for batch in batches:
        yield batch
        count(len(batch))


def _print_in_parallel(
    engine: Engine, reader: Reader, docs: list[Path], jobs: int, digests: bool, readable: bool, count: _Count
) -> None:
    from filterd.offline.workers import replay_in_parallel

    steps = replay_in_parallel(engine, reader.chunks(docs), jobs, digests, reader.reject, reader.decoder.notices)
    for documents, matches, closed in steps:
        _print(closed if digests else matches, readable)
        count(documents)


def _print(records: Candidates | list[Digest], readable: bool) -> None:
    import msgspec

    blocks = _digest_blocks(records) if isinstance(records, list) else records.json_blocks(_PRINTED_BYTES)
    for output in blocks:
        if readable:
            from filterd.cli.readable import as_text

            lines = (as_text(record) for record in msgspec.json.Decoder().decode_lines(output))
            output = printable("".join(f"{line}\n" for line in lines)).encode()
        _write(output)


def _digest_blocks(digests: list[Digest]) -> Iterator[bytes | memoryview]:
    import msgspec

    block = bytearray()
    for digest in digests:
        block += msgspec.json.encode(digest) + b"\n"
        if len(block) >= _PRINTED_BYTES or digest is digests[-1]:
            yield memoryview(block)
            block = bytearray()


def _write(output: bytes | memoryview) -> None:
    try:
        sys.stdout.buffer.write(output)
        sys.stdout.buffer.flush()
    except BrokenPipeError:  # after `| head`, end as filters do; status 1 would say that records were rejected
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise typer.Exit(128 + signal.SIGPIPE) from None


def _print_run(engine: Engine, batches: Iterable[Sequence[Document]]) -> None:
    from filterd.offline.rankings import rankings
    from filterd.offline.trec.spelling import as_in_a_run

    for profile, ranking in rankings(engine, batches):
        topic = as_in_a_run(profile)
        rows = enumerate(ranking, 1)
        _write(
            "".join(
                f"{topic} Q0 {as_in_a_run(doc_id)} {rank} {score!r} filterd\n" for rank, (doc_id, score) in rows
            ).encode()
        )


COMMANDS = [replay]
