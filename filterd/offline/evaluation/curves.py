"""Precision-recall curves."""

from pathlib import Path

from filterd.core.errors import FilterdError
from filterd.offline.evaluation.measures import RECALL_LEVELS, Evaluation, Measures, interpolated_name

_MOST_NAMED_TOPICS = 10  # as many as there are distinct colours
_LONGEST_LABEL = 40
_CJK_FONTS = {"Noto Sans CJK JP", "Noto Sans CJK SC", "WenQuanYi Zen Hei", "Hiragino Sans GB", "Microsoft YaHei"}


def plot_curves(evaluation: Evaluation, path: Path) -> None:
    """Draw each topic's interpolated curve and their mean, in the format that the file's suffix names."""
    try:
        from matplotlib import rc_context
        from matplotlib.figure import Figure
        from matplotlib.font_manager import fontManager
    except ImportError:
        raise FilterdError('plots need matplotlib; in a clone of filterd, run: pip install ".[plot]"') from None

    fonts = ["DejaVu Sans", *sorted(_CJK_FONTS.intersection(fontManager.get_font_names()))]
    # Topics' names are text, not formulas.
    with rc_context({"text.parse_math": False, "text.usetex": False, "svg.fonttype": "none", "font.family": fonts}):
        figure = Figure(figsize=(8, 5), layout="constrained")
        formats = figure.canvas.get_supported_filetypes()
        if path.suffix[1:].lower() not in formats:
            raise FilterdError(f"{path}: a plot's name must end in its format, such as .png, .svg or .pdf")
        axes = figure.add_subplot(xlim=(0, 1), ylim=(0, 1.02), xlabel="Recall", ylabel="Interpolated precision")
        count = len(evaluation.topics)
        lines = axes.plot(RECALL_LEVELS, _curve(evaluation.overall), "o-", color="black", linewidth=2, zorder=3)
        labels = [f"mean (MAP {evaluation.overall['map']:.3f})"]
        if count <= _MOST_NAMED_TOPICS:
            for topic, measures in evaluation.topics.items():
                lines += axes.plot(RECALL_LEVELS, _curve(measures), linewidth=1.2)
                labels.append(f"{''.join(filter(str.isprintable, topic[:_LONGEST_LABEL]))} ({measures['map']:.3f})")
        else:
            curves = list(zip(*map(_curve, evaluation.topics.values()), strict=True))
            lines += axes.plot(RECALL_LEVELS, curves, color="tab:blue", linewidth=0.7, alpha=0.25)[:1]
            labels.append("each topic")
        axes.set_title(f"Precision and recall, {count:,} topic{'s' * (count != 1)}")
        axes.grid(alpha=0.3)
        figure.legend(lines, labels, loc="outside right upper", frameon=False)
        figure.savefig(path, dpi=130)


def _curve(measures: Measures) -> list[float]:
    return [measures[interpolated_name(level)] for level in RECALL_LEVELS]
