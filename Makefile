PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
# Tests run in a shuffled order. pytest prints its seed, and `make test SEED=123` repeats it.
PYTEST := $(BIN)/pytest --numprocesses 2 --dist worksteal --random-order \
	$(if $(SEED),--random-order-seed=$(SEED))

.PHONY: train test test-quick test-core test-gpu lint

train: .venv/installed
	$(BIN)/seq2seq train

test: .venv/installed-dev
	$(PYTEST)

test-quick: .venv/installed-dev
	$(PYTEST) -m quick

# The core's tests, in a copy that has no readers, extras, jobs or commands.
test-core: .venv/installed-dev
	$(BIN)/python scripts/run_core_tests.py

test-gpu: .venv/installed-dev
	$(BIN)/python -c "import sys, torch; sys.exit(None if torch.cuda.is_available() else 'PyTorch sees no GPU.')"
	$(BIN)/pytest tests/jobs/test_cuda.py
	$(BIN)/python scripts/benchmark.py --no-peer --seconds 19.5 --shares

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev]'
	touch $@ .venv/installed
