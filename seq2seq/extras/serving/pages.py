"""The two HTML pages: the translation page and the API documentation."""

import secrets
import zlib
from typing import Any

import jinja2
from fastapi.responses import HTMLResponse

from seq2seq.extras.serving.libretranslate import language_name
from seq2seq.extras.serving.schemas import MAX_ALIGNED_CHARACTERS
from seq2seq.extras.typed_text.translator import Translator
from seq2seq.settings.schema import ServeConfig

_CONTENT_SECURITY_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; connect-src 'self'"
)
# The pages extend the report's `page.html`.
_LOADERS = [jinja2.PackageLoader(f"seq2seq.extras.{name}") for name in ("serving", "reports")]
_ENVIRONMENT = jinja2.Environment(loader=jinja2.ChoiceLoader(_LOADERS), autoescape=True)


def describe_server(translator: Translator, limits: ServeConfig) -> dict[str, Any]:
    """Return what the pages need to know about a server of `translator` with these `limits`.

    Its `id` tells an open page that the server was restarted. The part before the hyphen changes
    only if the other values do, and the page must then be reloaded.
    """
    description = {
        "source": translator.source,
        "target": translator.target,
        "sourceName": language_name(translator.source),
        "targetName": language_name(translator.target),
        "hasAttention": translator.has_attention,
        "hasKey": limits.key is not None,
        "maxAligned": MAX_ALIGNED_CHARACTERS,
        "maxCharacters": limits.max_characters,
        "maxTexts": limits.max_texts,
    }
    checksum = zlib.crc32(ascii(description).encode())
    return description | {"id": f"{checksum:x}-{secrets.token_hex(8)}"}


def render(template: str, server: dict[str, Any], **variables: Any) -> HTMLResponse:
    """Render `template` with the description of the `server` and any other `variables`."""
    page = _ENVIRONMENT.get_template(template).render(
        variables, server=server, policy=_CONTENT_SECURITY_POLICY
    )
    return HTMLResponse(page, headers={"X-Frame-Options": "DENY"})
