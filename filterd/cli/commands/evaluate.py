"""`filterd evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

_MOST_NAMED_TOPICS = 10


def evaluate(
    qrels: Annotated[Path, typer.Argument(metavar="QRELS", help="Judgements: topic 0 docno grade.")],
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A TREC run or a file of matches; - is standard input.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print every measure as JSON.")] = False,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw precision-recall curves: .png, .svg or .pdf.")
    ] = None,
) -> None:
    """Measure a run against judgements, per topic and overall."""
    import msgspec

    from filterd.cli.tables import format_table
    from filterd.cli.terminal import say
    from filterd.offline.evaluation import measures, table
    from filterd.offline.trec.qrels import read_qrels
    from filterd.offline.trec.runs import read_run

    judged, retrieved = read_qrels(qrels), read_run(run)
    evaluation = measures.evaluate(judged, retrieved)
    if evaluation.unjudged:
        if len(evaluation.unjudged) == len(retrieved):
            say(f"No topic of the run is in {qrels}, which has: {_some(list(judged))}")
        say(f"Left out, because they have no judgements: {_some(evaluation.unjudged)}")
    if plot is not None:
        from filterd.offline.evaluation.curves import plot_curves

        plot_curves(evaluation, plot)
    print(msgspec.json.encode(evaluation).decode() if as_json else format_table(table.rows(evaluation)))


def _some(topics: list[str]) -> str:
    more = len(topics) - _MOST_NAMED_TOPICS
    return ", ".join(topics[:_MOST_NAMED_TOPICS]) + (f" and {more:,} more" if more > 0 else "")


COMMANDS = [evaluate]
