# Each target sets up .venv first. `make PYTHON=python3.12 ...` picks the interpreter.
PYTHON ?= python3
# The releases that the project is tested on. The package itself admits older ones.
TORCH ?= torch==2.14.1 torchvision==0.29.1

BIN := .venv/bin
READY := .venv/.ready

.PHONY: demo serve test lint format

demo: $(READY)
	$(BIN)/boxgraft demo

serve: $(READY)
	$(BIN)/boxgraft serve

test: $(READY)
	$(BIN)/pytest

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

format: $(READY)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

$(READY): pyproject.toml Makefile
	$(PYTHON) -m venv .venv
	$(BIN)/pip install $(TORCH) --editable '.[dev]'
	touch $@
