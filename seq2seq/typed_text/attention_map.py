"""An attention map in HTML. Its styles are inline, so that a notebook shows it as a report does."""

from html import escape

_LABEL = "padding: 0 6px; border: 0; color: inherit; font-weight: 400; background: none"


def attention_map(source: list[str], target: list[str], weights: list[list[float]]) -> str:
    """Draw `weights`, with a row for each `target` word and a column for each of `source`."""
    columns = "".join(
        f'<th style="{_LABEL}; padding: 6px 0; vertical-align: bottom; text-align: center">'
        f'<span style="writing-mode: vertical-rl">{escape(word)}</span></th>'
        for word in source
    )
    rows = "".join(
        f'<tr style="background: none"><th style="{_LABEL}; text-align: right">{escape(word)}</th>'
        f"{''.join(map(_cell, row))}</tr>"
        for word, row in zip(target, weights, strict=True)
    )
    return (
        '<table class="map" style="width: auto; border-collapse: collapse; font-size: 13px">'
        f'<thead><tr><th style="{_LABEL}"></th>{columns}</tr></thead><tbody>{rows}</tbody></table>'
    )


def _cell(weight: float) -> str:
    return (
        f'<td title="{weight:.2f}" style="width: 22px; height: 22px; padding: 0; border: 1px solid '
        f'#fff; background: rgba(37, 99, 235, {0.04 + 0.96 * weight:.2f})"></td>'
    )
