# uni2ts needs torch 2.4, NumPy 1.26 and Python 3.12, so it has an environment of its own.
MOIRAI_PYTHON ?= PYENV_VERSION=3.12 python3.12
MOIRAI_VENV = .venv-moirai
MOIRAI_BIN = $(MOIRAI_VENV)/bin

.PHONY: setup-moirai test-moirai

setup-moirai: $(MOIRAI_VENV)/.ready

$(MOIRAI_VENV)/.installed: pyproject.toml tools/moirai-constraints.txt
	@$(MOIRAI_PYTHON) -c 'import sys; sys.version_info < (3, 13) or sys.exit("uni2ts needs Python 3.12; name one with MOIRAI_PYTHON=.")'
	$(MOIRAI_PYTHON) -m venv $(MOIRAI_VENV)
	$(MOIRAI_BIN)/pip install --quiet uv==0.14.1
	$(MOIRAI_BIN)/uv pip install --quiet --python $(MOIRAI_BIN)/python \
		--constraint tools/moirai-constraints.txt --editable '.[moirai,test]'
	touch $@

$(MOIRAI_VENV)/.ready: $(MOIRAI_VENV)/.installed tools/cache_models.py
	$(MOIRAI_BIN)/python tools/cache_models.py $(MODELS)
	touch $@

# Without the import, a broken uni2ts would skip Moirai's tests and pass. uv compiles nothing, so
# unless bytecode is kept, every Ray worker would compile torch again.
test-moirai: export PYTHONDONTWRITEBYTECODE =
test-moirai: setup-moirai
	$(MOIRAI_BIN)/python -c 'import uni2ts.model.moirai'
	HF_HUB_OFFLINE=1 $(MOIRAI_BIN)/pytest $(PYTEST_ARGS)
