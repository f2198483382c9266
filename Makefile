PYTHON ?= python3
VENV ?= .venv
# The onnx extra holds JAX back. EXTRAS=dev tests with the newest.
EXTRAS ?= dev,onnx
BIN := $(VENV)/bin

# Tests start many interpreters, and each would compile its imports anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test bench

demo: $(VENV)/.installed
	$(BIN)/python main.py --config=configs/hpl.py

test: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile --no-loadscope-reorder

bench: $(VENV)/.installed-dev
	$(BIN)/python -m pip install --quiet --editable '.[bench]'
	$(BIN)/python benchmarks/run.py $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml requirements.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml requirements.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable '.[$(EXTRAS)]'
	touch $@ $(VENV)/.installed
