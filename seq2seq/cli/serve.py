"""`seq2seq serve`."""

import logging
import socket
from importlib.util import find_spec

from seq2seq.cli.loading import load_translator, search_settings
from seq2seq.errors import ConfigError
from seq2seq.settings.schema import Request

log = logging.getLogger(__name__)


def run(request: Request) -> None:
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise ConfigError(
            "`serve` needs the serve extra. In the project's folder: pip install '.[serve]'"
        )
    import uvicorn

    from seq2seq.serving.app import create_app

    settings = request.config.serve
    app = create_app(load_translator(request.config), settings, search_settings(request))
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        raise ConfigError(
            f"Cannot listen on {settings.host}, port {settings.port}: {error.strerror}. "
            "Choose another serve.port or serve.host."
        ) from error
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    log.info(f"Serving on http://{host}:{listener.getsockname()[1]} (Ctrl-C stops)")
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
