PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
OPENSEARCH ?= build/opensearch
SOLR ?= build/solr

.PHONY: demo test test-opensearch test-solr lint docs

demo: $(VENV)/.installed
	$(BIN)/skmlltr demo

test: $(VENV)/.installed-dev
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

test-opensearch: $(VENV)/.installed-dev $(OPENSEARCH)/bin/opensearch
	OPENSEARCH_PREFIX=$(OPENSEARCH) $(BIN)/pytest tests/export/real_opensearch.py

test-solr: $(VENV)/.installed-dev $(SOLR)/bin/solr
	SOLR_PREFIX=$(SOLR) $(BIN)/pytest tests/export/real_solr.py

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.installed-dev
	$(BIN)/sphinx-build -W --keep-going -q docs build/docs

$(OPENSEARCH)/bin/opensearch:
	micromamba create --yes --quiet --prefix $(abspath $(OPENSEARCH)) --channel conda-forge opensearch=3.5

$(SOLR)/bin/solr:
	micromamba create --yes --quiet --prefix $(abspath $(SOLR)) --channel conda-forge apache-solr=10.0

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: setup.cfg | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

# pip takes minutes over these packages, and uv seconds.
$(VENV)/.installed-dev: setup.cfg | $(BIN)/python
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable ".[dev]"
	touch $@ $(VENV)/.installed
