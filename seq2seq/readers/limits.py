"""Bounds on what is read. Each is far above real use, and `docs/data.md` lists them."""

MAX_LINE = 1_000_000  # characters in a line, cell or segment
MAX_EXPANSION = 250  # times that compressed data may grow ...
EXPANSION_GRACE = 16 * 2**20  # ... once it is past this many bytes
MAX_JSON_DEPTH = 100
