"""An evaluation as a table of text."""

from filterd.offline.evaluation.measures import COUNTS, Evaluation, Measures

_RANKING = {"map": "MAP", "Rprec": "R-prec", "P_5": "P@5", "P_10": "P@10", "P_100": "P@100", "11pt_avg": "11-pt"}
_HEADINGS = {
    **dict(zip(COUNTS, ("retrieved", "relevant", "found"), strict=True)),
    **_RANKING,
    **{name: name for name in ("precision", "recall", "F1", "T11F", "T11U", "T11SU")},
}


def rows(evaluation: Evaluation) -> list[list[str]]:
    """Return the headings, a row for each topic, and the row `all`."""
    measured = [*evaluation.topics.items(), ("all", evaluation.overall)]
    return [["topic", *_HEADINGS.values()], *([topic, *_cells(measures)] for topic, measures in measured)]


def _cells(measures: Measures) -> list[str]:
    return [_cell(name, measures.get(name)) for name in _HEADINGS]


def _cell(name: str, value: float | None) -> str:
    if value is None:
        return "-"
    return str(value) if isinstance(value, int) else f"{value:.2f}" if name == "T11U" else f"{value:.4f}"
