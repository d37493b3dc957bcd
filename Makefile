PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

.PHONY: run test gpu-kit gpu-check

run: .venv/installed
	$(BIN)/nmtflow run

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 3 --dist worksteal

# On an ordinary machine: packs what a GPU machine lacks. DATA holds Multi30k's files.
gpu-kit: .venv/installed
	$(BIN)/python -m benchmarks.gpu_check.kit --data-dir $(DATA)

# Installs nothing: it runs on whatever torch the GPU machine has.
gpu-check:
	$(PYTHON) -m benchmarks.gpu_check $(ARGS)

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c "import sys; sys.exit(sys.version_info < (3, 11) and 'Python 3.11 or later is needed: make PYTHON=python3.11')"
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
