"""Running the application: the socket and uvicorn."""

import gc
import logging
import socket
import sys

import uvicorn
from fastapi import FastAPI

from seq2seq.errors import ConfigError

log = logging.getLogger(__name__)

# Each PyTorch operation releases the GIL. If another thread is running Python code, reacquiring
# the GIL takes a whole switch interval, and a sentence needs thousands of operations.
_SWITCH_INTERVAL_SECONDS = 0.0001  # Python's default is 0.005


def serve(app: FastAPI, host: str, port: int) -> None:
    """Serve `app` on `host` and `port` until the process is interrupted. Port 0 is any free one."""
    listener = listen(host, port)
    shown_host = f"[{host}]" if ":" in host else host
    log.info(f"Serving on http://{shown_host}:{listener.getsockname()[1]} (Ctrl-C stops)")
    sys.setswitchinterval(_SWITCH_INTERVAL_SECONDS)
    # A full garbage collection blocks every thread, so exclude the libraries' many objects from it.
    gc.freeze()
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


def listen(host: str, port: int) -> socket.socket:
    """Return a socket that listens on `host` and `port`."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise ConfigError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. "
            "Choose another serve.port or serve.host."
        ) from error
    # asyncio sets TCP_NODELAY only if the socket names its protocol, which `create_server` does
    # not. Without it, each answer on a keep-alive connection waits 40 ms for a delayed ACK.
    return socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP, listener.detach())
