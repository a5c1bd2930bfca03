"""Line and bar charts as SVG, so that a page needs no script and no other file."""

import math
from collections.abc import Callable, Mapping, Sequence

from markupsafe import Markup

Points = Sequence[tuple[float, float]]

_WIDTH, _HEIGHT = 400, 250
_LEFT, _RIGHT, _TOP, _BOTTOM = 38, 382, 14, 210
_COLOURS = ("#2563eb", "#d9480f", "#0b8a5c", "#8b3fd1", "#b58900", "#c2255c", "#0c8599", "#495057")


def line_chart(series: Mapping[str, Points], x_label: str, title: str) -> Markup:
    points = [point for line in series.values() for point in line]
    if not points:
        return Markup("<p>Nothing to plot yet.</p>")
    x_ticks = _ticks(0, max(x for x, _ in points))
    y_ticks = _ticks(min(y for _, y in points), max(y for _, y in points))
    x_at, y_at = _scale(x_ticks, _LEFT, _RIGHT), _scale(y_ticks, _BOTTOM, _TOP)
    marks = [_text(x_at(tick), _BOTTOM + 16, f"{tick:,.10g}") for tick in x_ticks]
    for n, (name, line) in enumerate(series.items()):
        colour = _COLOURS[n % len(_COLOURS)]
        places = [(x_at(x), y_at(y)) for x, y in line[:: len(line) // 1000 + 1]]
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in places)
        marks.append(_tag("polyline", points=path, fill="none", stroke=colour, stroke_width=2))
        if len(places) <= 40:
            marks += [_tag("circle", cx=x, cy=y, r=3, fill=colour) for x, y in places]
        left, top = _LEFT + n % 2 * 180, _HEIGHT + 10 + n // 2 * 18
        marks.append(_tag("rect", x=left, y=top - 9, width=10, height=10, rx=2, fill=colour))
        marks.append(_text(left + 15, top, name if len(name) < 26 else f"…{name[-24:]}", "start"))
    return _frame(marks, y_ticks, x_label, title, legend_rows=(len(series) + 1) // 2)


def bar_chart(bars: Mapping[str, float], x_label: str, title: str) -> Markup:
    ticks = _ticks(0, 1.08 * max(bars.values()))
    y_at, slot = _scale(ticks, _BOTTOM, _TOP), (_RIGHT - _LEFT) / len(bars)
    marks = []
    for n, (label, value) in enumerate(bars.items()):
        middle, top, half = _LEFT + (n + 0.5) * slot, y_at(value), min(0.32 * slot, 34)
        marks += [
            _tag(
                "rect",
                x=middle - half,
                y=top,
                width=2 * half,
                height=_BOTTOM - top,
                fill=_COLOURS[0],
            ),
            _text(middle, top - 4, f"{value:.1f}"),
            _text(middle, _BOTTOM + 16, label),
        ]
    return _frame(marks, ticks, x_label, title, legend_rows=1)


def _frame(
    marks: list[Markup], ticks: list[float], x_label: str, title: str, legend_rows: int
) -> Markup:
    y_at, height = _scale(ticks, _BOTTOM, _TOP), _HEIGHT + 18 * legend_rows
    parts = [_tag("title", title), _tag("rect", width=_WIDTH, height=height, fill="#fff")]
    for tick in ticks:
        parts.append(
            _tag("line", x1=_LEFT, x2=_RIGHT, y1=y_at(tick), y2=y_at(tick), stroke="#e3e7ed")
        )
        parts.append(_text(_LEFT - 6, y_at(tick) + 4, f"{tick:g}", "end"))
    parts += [*marks, _text((_LEFT + _RIGHT) / 2, _BOTTOM + 33, x_label)]
    style = {"font_family": "sans-serif", "font_size": 12, "role": "img"}
    box = f"0 0 {_WIDTH} {height}"
    return _tag(
        "svg", Markup().join(parts), xmlns="http://www.w3.org/2000/svg", viewBox=box, **style
    )


def _ticks(low: float, high: float) -> list[float]:
    """About five round values that span `low` to `high`."""
    rough = (high - low or 1) / 5
    unit = 10 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    first = math.floor(low / step)
    return [n * step for n in range(first, max(math.ceil(high / step), first + 1) + 1)]


def _scale(ticks: list[float], start: float, end: float) -> Callable[[float], float]:
    return lambda value: round(
        start + (value - ticks[0]) / (ticks[-1] - ticks[0]) * (end - start), 1
    )


def _text(x: float, y: float, text: str, anchor: str = "middle") -> Markup:
    return _tag("text", text, x=x, y=y, text_anchor=anchor, fill="#4b5563")


def _tag(name: str, content: str = "", **attributes: object) -> Markup:
    """`Markup.format` escapes every value that is not already markup."""
    pairs = (Markup(' {}="{}"').format(key.replace("_", "-"), v) for key, v in attributes.items())
    return Markup("<{0}{1}>{2}</{0}>").format(name, Markup().join(pairs), content)
