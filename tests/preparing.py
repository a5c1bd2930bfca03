"""Preparing files as the commands do: through the readers, and with the extras' extensions."""

from seq2seq.cli.arguments import parse
from seq2seq.jobs import preparing
from seq2seq.settings.composition import compose_request


def prepare(*words):
    config = compose_request(parse(list(words)).overrides).config
    return preparing.prepare(config, preparing.read_corpora(config)).directions[0]
