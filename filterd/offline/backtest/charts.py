"""Bar charts as inline SVG, which needs no plotting library and no script."""

import math
from collections.abc import Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element

from filterd.offline.backtest.html_tree import element

_HEIGHT = 190
_LEFT, _RIGHT, _TOP, _BOTTOM = 48, 8, 18, 24
_WIDEST_BAR = 36
_CHARACTER_WIDTH = 7


class Bar(NamedTuple):
    label: str
    value: float
    tooltip: str
    marked: bool = False


def bar_chart(bars: Sequence[Bar], description: str, width: int, with_values: bool = False) -> Element:
    chart = element("svg", viewBox=f"0 0 {width} {_HEIGHT}", role="img", aria_label=description)
    ticks = _ticks(max(bar.value for bar in bars))
    base = _HEIGHT - _BOTTOM
    unit = (base - _TOP) / ticks[-1]
    for tick in ticks:
        y = round(base - tick * unit, 1)
        chart.append(element("line", x1=_LEFT, x2=width - _RIGHT, y1=y, y2=y))
        chart.append(element("text", f"{tick:,}", x=_LEFT - 6, y=y + 4, text_anchor="end"))

    slot = (width - _LEFT - _RIGHT) / len(bars)
    thickness = round(min(0.8 * slot, _WIDEST_BAR), 1)
    label_width = _CHARACTER_WIDTH * (max(len(bar.label) for bar in bars) + 0.5)
    labelled_every = math.ceil(1.3 * label_width / slot) if label_width > slot else 1
    for index, bar in enumerate(bars):
        middle, height = round(_LEFT + (index + 0.5) * slot, 1), round(bar.value * unit, 1)
        style = {"class_": "marked"} if bar.marked else {}
        if bar.value:
            box = {"x": round(middle - thickness / 2, 1), "y": round(base - height, 1), "width": thickness}
            chart.append(element("rect", element("title", bar.tooltip), height=height, **box, **style))
        if index % labelled_every == 0 and middle + label_width / 2 <= width + _RIGHT:
            chart.append(element("text", bar.label, x=middle, y=base + 16, text_anchor="middle", **style))
        if with_values:
            chart.append(
                element("text", f"{bar.value:,}", x=middle, y=base - height - 4, text_anchor="middle", **style)
            )
    return chart


def _ticks(highest: float) -> range:
    """Return up to five whole, round numbers from 0 that cover the highest value."""
    highest = max(highest, 1)
    power = 10 ** max(0, math.floor(math.log10(highest / 4)))
    step = next(power * factor for factor in (1, 2, 5, 10) if 4 * power * factor >= highest)
    return range(0, math.ceil(highest / step) * step + 1, step)
