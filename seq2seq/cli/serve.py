"""`seq2seq serve`."""

from importlib.util import find_spec

from seq2seq.cli.loading import load_translator, search_settings
from seq2seq.errors import ConfigError
from seq2seq.settings.schema import Request


def run(request: Request) -> None:
    """Serve the model that `request` names, until the process is interrupted."""
    if not all(map(find_spec, ("fastapi", "uvicorn", "python_multipart"))):
        raise ConfigError(
            "`serve` needs FastAPI. Install it with: pip install fastapi uvicorn python-multipart"
        )
    from seq2seq.extras.serving.app import create_app
    from seq2seq.extras.serving.server import serve

    settings = request.config.serve
    app = create_app(load_translator(request.config), settings, search_settings(request))
    serve(app, settings.host, settings.port)
