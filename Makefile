PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

.PHONY: run test gpu-check

run: .venv/installed
	$(BIN)/nmtflow run

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 3 --dist worksteal

# Installs nothing: it runs on whatever torch the GPU machine has.
gpu-check:
	$(PYTHON) -c "from pipeline.device.selection import select_device; select_device('cuda')"
	$(PYTHON) -m pytest -m gpu
	$(PYTHON) -m benchmarks.gpu

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c "import sys; sys.exit(sys.version_info < (3, 11) and 'Python 3.11 or later is needed: make PYTHON=python3.11')"
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
