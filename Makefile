PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test quick lint docs bench study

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

# A broken link is an error. The site begins at build/site/docs/index.html.
docs: .venv/.docs
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs . build/site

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

.venv/.test .venv/.lint .venv/.docs .venv/.bench: .venv/.%: .venv/.base
	$(BIN)/pip install --quiet --editable ".[plot,dask,chinese]" --group $*
	touch $@
