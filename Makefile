PYTHON ?= python3
VENV = .venv
BIN = $(VENV)/bin
MODELS = amazon/chronos-bolt-tiny amazon/chronos-bolt-small amazon/chronos-2 \
	sentence-transformers/all-MiniLM-L6-v2

.PHONY: setup demo test lint test-moirai test-cluster

setup: $(VENV)/.ready

$(VENV)/.ready: pyproject.toml constraints.txt tools/cache_models.py
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[test,lint]'
	$(BIN)/python tools/cache_models.py $(MODELS)
	touch $@

demo: setup
	HF_HUB_OFFLINE=1 $(BIN)/python searchers/demo.py

test: setup
	HF_HUB_OFFLINE=1 $(BIN)/pytest $(PYTEST_ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

include tools/moirai.mk tools/cluster.mk
