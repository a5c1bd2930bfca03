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
    codes = list(dict.fromkeys(code for direction in translator.directions for code in direction))
    description = {
        "directions": [direction._asdict() for direction in translator.directions],
        "names": {code: _name(code, codes) for code in codes},
        "hasAttention": translator.has_attention,
        "hasKey": limits.key is not None,
        "maxAligned": MAX_ALIGNED_CHARACTERS,
        "maxCharacters": limits.max_characters,
        "maxTexts": limits.max_texts,
    }
    checksum = zlib.crc32(ascii(description).encode())
    return description | {"id": f"{checksum:x}-{secrets.token_hex(8)}"}


def _name(code: str, codes: list[str]) -> str:
    """Return the name of a language, with its `code` if another of `codes` has the same name."""
    name = language_name(code)
    return name if list(map(language_name, codes)).count(name) == 1 else f"{name} ({code})"


def render(template: str, server: dict[str, Any], **variables: Any) -> HTMLResponse:
    """Render `template` with the description of the `server` and any other `variables`."""
    page = _ENVIRONMENT.get_template(template).render(
        variables, server=server, policy=_CONTENT_SECURITY_POLICY
    )
    return HTMLResponse(page, headers={"X-Frame-Options": "DENY"})
