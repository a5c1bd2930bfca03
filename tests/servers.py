"""A server that runs in this process, for tests that block or observe its translator."""

import threading
from contextlib import contextmanager

import uvicorn

from seq2seq import Translator
from seq2seq.extras.serving.server import listen


class BlockingTranslator(Translator):
    """A translator that records each batch and how it ended.

    A batch for which `should_block` is true blocks until `gate` is set.
    """

    def __init__(self, translator, should_block=lambda texts: True):
        vars(self).update(vars(translator))
        self.should_block = should_block
        self.gate = threading.Event()
        self.batches = []
        self.ended = []

    def n_best(self, texts, **options):
        self.batches.append(texts)
        assert not self.should_block(texts) or self.gate.wait(60)
        try:
            found = super().n_best(texts, **options)
        except Exception:
            self.ended.append("stopped")
            raise
        self.ended.append("finished")
        return found


@contextmanager
def serving(app, port=0):
    server = uvicorn.Server(uvicorn.Config(app, log_level="error"))
    with listen("127.0.0.1", port) as listener:
        port = listener.getsockname()[1]
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield port
        finally:
            server.should_exit = True
            thread.join()
