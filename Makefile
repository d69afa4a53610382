# Each target sets up .venv first. `make PYTHON=/path/to/python ...` picks the interpreter.
# It is 3.14 until ONNX Runtime has a build for 3.15.
PYTHON ?= python$(shell cat .python-version)

BIN := .venv/bin
READY := .venv/.ready

.PHONY: demo serve test lint format

demo: $(READY)
	$(BIN)/boxgraft demo

serve: $(READY)
	$(BIN)/boxgraft serve

test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

format: $(READY)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

$(READY): pyproject.toml Makefile .python-version
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --editable '.[dev]'
	touch $@
