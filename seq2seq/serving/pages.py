"""The two pages: one to translate on, and one that describes the API."""

from typing import Any

import jinja2
from fastapi.responses import HTMLResponse

from seq2seq.serving.libretranslate import language_name
from seq2seq.serving.schemas import MAX_ALIGNED
from seq2seq.settings.schema import ServeConfig
from seq2seq.translation.translator import Translator

_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; connect-src 'self'"
)
# The pages extend the report's `page.html`.
_LOADERS = [jinja2.PackageLoader(f"seq2seq.{name}") for name in ("serving", "evaluation")]
_ENVIRONMENT = jinja2.Environment(loader=jinja2.ChoiceLoader(_LOADERS), autoescape=True)


def render(template: str, translator: Translator, limits: ServeConfig, **more: Any) -> HTMLResponse:
    """Fill in `template` with facts about the `translator`, the server's `limits`, and `more`."""
    server = {
        "source": translator.source,
        "target": translator.target,
        "sourceName": language_name(translator.source),
        "targetName": language_name(translator.target),
        "hasAttention": translator.has_attention,
        "hasKey": limits.key is not None,
        "maxAligned": MAX_ALIGNED,
        "maxCharacters": limits.max_characters,
        "maxTexts": limits.max_texts,
    }
    page = _ENVIRONMENT.get_template(template).render(more, server=server, policy=_POLICY)
    return HTMLResponse(page, headers={"X-Frame-Options": "DENY"})
