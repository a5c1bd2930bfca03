"""Drawing charts with Matplotlib, as inline SVG for a page or as a separate image file."""

import io
import logging
import math
import re
import textwrap
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

log = logging.getLogger(__name__)

CREATOR = "seq2seq report"  # This marks a figure's metadata, so that `report` may replace it.
# The metadata for each file type. It has no date, so the same curves give the same file.
FORMATS: dict[str, dict[str, Any]] = {
    "svg": {"Creator": CREATOR, "Date": None},
    "pdf": {"Creator": CREATOR, "CreationDate": None},
    "png": {"Software": CREATOR},
}
_COLOURS = ("#2563eb", "#d9480f", "#0b8a5c", "#8b3fd1", "#b58900", "#c2255c", "#0c8599")
_MARKERS = "os^DvPX*<>"  # Markers tell curves apart in greyscale, and when colours repeat.
_MAX_MARKERS = 20  # A curve with more points has no markers.
# Sizes are in inches. A panel is as wide as a column of a paper.
_PANEL = (3.4, 1.9)
_MARGIN = 0.55  # for the labels of an axis
_LEGEND_ROW = 0.19
_LEGEND_CHARACTERS = 40  # the length of a line of the legend, per panel
_STYLE = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "text.parse_math": False,  # a $ in a name is text
    "svg.fonttype": "none",  # the viewer draws the text, in any script
    "svg.hashsalt": CREATOR,
    "pdf.fonttype": 42,  # conferences refuse the default, Type 3
    "savefig.dpi": 200,
}


@dataclass
class Curve:
    """A line through points. Curves with the same `style` look alike, in any chart."""

    name: str
    style: int
    x: Sequence[Any]  # numbers, or the labels of bars
    y: Sequence[float]
    spread: Sequence[float] | None = None  # drawn on both sides of y


@dataclass
class Chart:
    """Curves on shared axes."""

    title: str  # also the label of the y axis
    x_label: str
    curves: list[Curve]
    kind: str = "lines"  # or "bars", or "sizes" for black lines over a logarithmic x axis


def as_html(chart: Chart) -> Markup:
    """Return `chart` as an `svg` element that fills the width of its container."""
    if not chart.curves:
        return Markup("<p>Nothing to plot yet.</p>")
    drawn = as_figure([chart], "svg").decode()
    drawn = re.sub(r'<metadata>.*?</metadata>|(?<=<g) id="\w+(\.\w+)?"', "", drawn, flags=re.DOTALL)
    start = re.search(r'<svg [^>]*(viewBox="[^"]*")[^>]*>', drawn)
    assert start is not None
    opening = Markup('<svg {} role="img"><title>{}</title>').format(Markup(start[1]), chart.title)
    return opening + Markup(drawn[start.end() :])


def as_figure(charts: list[Chart], file_type: str) -> bytes:
    """Draw `charts` side by side above one legend. `file_type` is a key of `FORMATS`."""
    # Imported here because it takes half a second, which most commands need not wait for.
    import matplotlib.style
    from matplotlib.figure import Figure

    output = io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure()
        lines: dict[str, Any] = {}
        for number, chart in enumerate(charts, 1):
            lines |= _draw(chart, figure.add_subplot(1, len(charts), number))
        _lay_out(figure, lines)
        if file_type != "svg":
            _warn_of_missing_letters("".join(map(_printable, lines)))
        figure.savefig(output, format=file_type, metadata=FORMATS[file_type])
    return output.getvalue()


def _lay_out(figure: "Figure", lines: dict[str, Any]) -> None:
    """Set the size of `figure`, and add a legend of `lines` below it.

    Matplotlib's automatic layouts are not used, because they draw the figure twice.
    """
    panels = len(figure.axes)
    width = _LEGEND_CHARACTERS * panels
    names = [textwrap.fill(_printable(name), width) for name in lines]
    columns = max(1, width // (max(map(len, names), default=0) + 8))
    rows = math.ceil(len(names) / columns) + sum(name.count("\n") for name in names)
    below = _MARGIN + _LEGEND_ROW * rows
    inches = _PANEL[0] * panels
    height = _PANEL[1] + below
    figure.set_size_inches(inches, height)
    figure.subplots_adjust(_MARGIN / inches, below / height, 1 - 0.2 / inches, 0.97, wspace=0.28)
    if names:
        place: dict[str, Any] = {"loc": "lower center", "borderaxespad": 0, "ncols": columns}
        figure.legend(lines.values(), names, frameon=False, **place)


def _draw(chart: Chart, axes: "Axes") -> dict[str, Any]:
    """Draw `chart` on `axes`, and return the lines that have a name, for the legend."""
    axes.set(xlabel=chart.x_label, ylabel=chart.title)
    axes.grid(axis="y", color="#e3e7ed")
    axes.locator_params(nbins=5)
    lines = {}
    for curve in chart.curves:
        colour = "#1b2430" if chart.kind == "sizes" else _COLOURS[curve.style % len(_COLOURS)]
        if chart.kind == "bars":
            axes.bar_label(axes.bar(curve.x, curve.y, 0.64, color=colour), fmt="%.1f")
            axes.set_ylim(0, 1.12 * max(*curve.y, 1))
            axes.tick_params(axis="x", labelsize=8)
            continue
        marker = _MARKERS[curve.style % len(_MARKERS)] if len(curve.x) <= _MAX_MARKERS else ""
        (lines[curve.name],) = axes.plot(curve.x, curve.y, color=colour, marker=marker, ms=4)
        if curve.spread is not None:
            axes.errorbar(curve.x, curve.y, curve.spread, fmt="none", color=colour, alpha=0.5)
    if chart.kind == "sizes":
        axes.set_xscale("log")
        axes.minorticks_off()
        axes.set_xticks(_spaced_ticks([x for curve in chart.curves for x in curve.x]))
    elif chart.kind == "lines":
        axes.set_xlim(left=0)
    if chart.kind != "bars":
        axes.xaxis.set_major_formatter("{x:,.10g}")
    lines.pop("", None)
    return lines


def _spaced_ticks(sizes: list[float]) -> list[float]:
    """Return those of `sizes` that are far enough apart to label on a logarithmic axis."""
    min_ratio = (max(sizes, default=1) / min(sizes, default=1)) ** (1 / 6)
    ticks: list[float] = []
    for size in sorted(set(sizes), reverse=True):
        if not ticks or ticks[-1] / size >= min_ratio:
            ticks.append(size)
    return ticks


def _printable(text: str) -> str:
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def _warn_of_missing_letters(text: str) -> None:
    from matplotlib.font_manager import FontProperties, findfont, get_font

    known = get_font(findfont(FontProperties())).get_charmap()
    if missing := {char for char in text if ord(char) not in known}:
        log.warning(
            f"The figure's font lacks {' '.join(sorted(missing))}, which are drawn as boxes. "
            "An .svg file shows any script."
        )
