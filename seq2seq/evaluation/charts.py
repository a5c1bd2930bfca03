"""Line and bar charts as SVG, so that a page needs no script and no other file."""

import math
from collections.abc import Callable, Mapping, Sequence

from markupsafe import Markup

Points = Sequence[tuple[float, float]]

_WIDTH = 400
_HEIGHT = 250  # without the legend
# The edges of the plot area. In SVG, y grows downwards.
_LEFT = 38
_RIGHT = 382
_TOP = 14
_BOTTOM = 210
_LEGEND_ROW_HEIGHT = 18
_MAX_POINTS = 1000  # a longer curve is thinned out
_MAX_DOTS = 40  # a longer curve is drawn without a dot at each point
_MIN_AXIS_SPAN = 0.001
_COLOURS = ("#2563eb", "#d9480f", "#0b8a5c", "#8b3fd1", "#b58900", "#c2255c", "#0c8599", "#495057")


def line_chart(series: Mapping[str, Points], x_label: str, title: str) -> Markup:
    """Draw curves on shared axes.

    Args:
        series: The (x, y) points of each curve, by its name in the legend.
        x_label: The text under the x axis.
        title: The chart's name, for screen readers and tooltips.
    """
    points = [point for curve in series.values() for point in curve]
    if not points:
        return Markup("<p>Nothing to plot yet.</p>")
    x_ticks = _ticks(0, max(x for x, _ in points))
    y_ticks = _ticks(min(y for _, y in points), max(y for _, y in points))
    x_pixel = _scale(x_ticks, _LEFT, _RIGHT)
    y_pixel = _scale(y_ticks, _BOTTOM, _TOP)
    shapes = [_text(x_pixel(tick), _BOTTOM + 16, f"{tick:,.10g}") for tick in x_ticks]
    for index, (name, curve) in enumerate(series.items()):
        colour = _COLOURS[index % len(_COLOURS)]
        stride = len(curve) // _MAX_POINTS + 1
        shapes += _polyline([(x_pixel(x), y_pixel(y)) for x, y in curve[::stride]], colour)
        shapes += _legend_entry(index, name, colour)
    return _frame(shapes, y_ticks, x_label, title, legend_rows=math.ceil(len(series) / 2))


def bar_chart(bars: Mapping[str, float], x_label: str, title: str) -> Markup:
    """Draw labelled bars.

    Args:
        bars: The height of each bar, 0 or more, by its label.
        x_label: The text under the x axis.
        title: The chart's name, for screen readers and tooltips.
    """
    ticks = _ticks(0, 1.08 * max(bars.values()))  # leave room for the figure above each bar
    y_pixel = _scale(ticks, _BOTTOM, _TOP)
    spacing = (_RIGHT - _LEFT) / len(bars)
    width = min(0.64 * spacing, 68)
    shapes = []
    for index, (label, value) in enumerate(bars.items()):
        middle = _LEFT + (index + 0.5) * spacing
        left = middle - width / 2
        top = y_pixel(value)
        shapes += [
            _tag("rect", x=left, y=top, width=width, height=_BOTTOM - top, fill=_COLOURS[0]),
            _text(middle, top - 4, f"{value:.1f}"),
            _text(middle, _BOTTOM + 16, label),
        ]
    return _frame(shapes, ticks, x_label, title, legend_rows=1)


def _polyline(pixels: Points, colour: str) -> list[Markup]:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in pixels)
    shapes = [_tag("polyline", points=path, fill="none", stroke=colour, stroke_width=2)]
    if len(pixels) <= _MAX_DOTS:
        shapes += [_tag("circle", cx=x, cy=y, r=3, fill=colour) for x, y in pixels]
    return shapes


def _legend_entry(index: int, name: str, colour: str) -> list[Markup]:
    row, column = divmod(index, 2)
    left = _LEFT + column * 180
    baseline = _HEIGHT + 10 + row * _LEGEND_ROW_HEIGHT
    shortened = name if len(name) < 26 else f"…{name[-24:]}"
    return [
        _tag("rect", x=left, y=baseline - 9, width=10, height=10, rx=2, fill=colour),
        _text(left + 15, baseline, shortened, "start"),
    ]


def _frame(
    shapes: list[Markup], y_ticks: list[float], x_label: str, title: str, legend_rows: int
) -> Markup:
    """Put `shapes` in an `svg` element, over a background with grid lines."""
    y_pixel = _scale(y_ticks, _BOTTOM, _TOP)
    height = _HEIGHT + _LEGEND_ROW_HEIGHT * legend_rows
    parts = [_tag("title", title), _tag("rect", width=_WIDTH, height=height, fill="#fff")]
    for tick in y_ticks:
        y = y_pixel(tick)
        parts.append(_tag("line", x1=_LEFT, x2=_RIGHT, y1=y, y2=y, stroke="#e3e7ed"))
        parts.append(_text(_LEFT - 6, y + 4, f"{tick:g}", "end"))
    parts += [*shapes, _text((_LEFT + _RIGHT) / 2, _BOTTOM + 33, x_label)]
    return _tag(
        "svg",
        Markup().join(parts),
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {_WIDTH} {height}",
        font_family="sans-serif",
        font_size=12,
        role="img",
    )


def _ticks(low: float, high: float) -> list[float]:
    """Return about five round values that span `low` to `high`."""
    span = high - low if high - low >= _MIN_AXIS_SPAN else 1
    rough_step = span / 5
    unit = 10 ** math.floor(math.log10(rough_step))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough_step)
    first = math.floor(low / step)
    last = max(math.ceil(high / step), first + 1)
    return [n * step for n in range(first, last + 1)]


def _scale(ticks: list[float], start: float, end: float) -> Callable[[float], float]:
    """Return the function that maps the range of `ticks` to the pixels from `start` to `end`."""

    def to_pixel(value: float) -> float:
        share = (value - ticks[0]) / (ticks[-1] - ticks[0])
        return round(start + share * (end - start), 1)

    return to_pixel


def _text(x: float, y: float, text: str, anchor: str = "middle") -> Markup:
    return _tag("text", text, x=x, y=y, text_anchor=anchor, fill="#4b5563")


def _tag(name: str, content: str = "", **attributes: object) -> Markup:
    """`Markup.format` escapes every value that is not already markup."""
    pairs = (Markup(' {}="{}"').format(key.replace("_", "-"), v) for key, v in attributes.items())
    return Markup("<{0}{1}>{2}</{0}>").format(name, Markup().join(pairs), content)
