PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo lab test test-system lint samples

demo: .venv/.installed
	$(BIN)/rlm-frames analyze sample_data/app.log "Why did errors spike on 3 March?" -o report.html

lab: .venv/.installed-notebook
	$(BIN)/jupyter lab notebooks

test: .venv/.installed-dev
	$(BIN)/pytest -q -n 2 --dist worksteal -m 'not (system or live or llama)'

test-system: .venv/.installed-dev
	$(BIN)/pytest -q -n 2 --dist worksteal -m system

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

samples: .venv/.installed
	$(BIN)/python sample_data/generate.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e .
	touch $@

.venv/.installed-notebook: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e '.[notebook]'
	touch $@ .venv/.installed

.venv/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e '.[dev]'
	touch $@ .venv/.installed
