PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test quick floors lint docs bench study

demo: .venv/.base
	$(BIN)/chisift rank examples/headlines.csv --text headline --label topic --top 4

test: .venv/.test
	$(BIN)/pytest -n auto --dist loadfile

quick: .venv/.test
	$(BIN)/pytest -n auto --dist loadfile -m "not slow"

# The main calls, on the oldest release of every dependency that pyproject.toml allows.
floors: .venv-floors/.done
	.venv-floors/bin/pytest tests/test_main_calls.py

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

.venv-floors/.done: pyproject.toml .ci/floors.py
	$(PYTHON) -m venv --clear .venv-floors
	$(PYTHON) .ci/floors.py > .venv-floors/floors.txt
	.venv-floors/bin/pip install --quiet --editable . --requirement .venv-floors/floors.txt
	.venv-floors/bin/pip uninstall --quiet --yes setuptools  # which Python 3.12 no longer brings
	touch $@

.venv/.test .venv/.tensors .venv/.lint .venv/.docs .venv/.bench: .venv/.%: .venv/.base
	$(BIN)/pip install --quiet --editable ".[plot,dask,chinese]" --group $*
	touch $@
