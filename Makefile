PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test quick lint bench study

demo: .venv/.base
	$(BIN)/chisift rank examples/headlines.csv --text headline --label topic --top 4

test: .venv/.test
	$(BIN)/pytest -n auto --dist loadfile

quick: .venv/.test
	$(BIN)/pytest -n auto --dist loadfile -m "not slow"

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# `make bench SUITES="text command"` runs some of them.
bench: .venv/.bench
	$(BIN)/python -m benchmarks $(SUITES)

study: .venv/.bench
	$(BIN)/python -m benchmarks studies

.venv/.base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "pip>=25.1"
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.test .venv/.lint .venv/.bench: .venv/.%: .venv/.base
	$(BIN)/pip install --quiet --editable ".[plot,dask,chinese]" --group $*
	touch $@
