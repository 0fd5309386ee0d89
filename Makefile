PYTHON ?= python3
ISOLATED_PEER_PYTHON ?= python3.13
BIN := .venv/bin
PEERS := .venv-peers/bin
ISOLATED_PEERS := .venv-isolated-peers/bin
BENCHMARKS ?= sweep backtest portfolio combiners data_snooping gp loading reports evaluate study scale

.PHONY: demo test lint bench isolated-peers

demo: .venv/installed
	$(BIN)/marules compare

test: .venv/installed-dev
	$(BIN)/pytest -n auto --maxprocesses 4

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# DATA is the directory of real prices that docs/performance.md describes.
bench: .venv-peers/installed isolated-peers
	for name in $(BENCHMARKS); do \
	  TQDM_DISABLE=1 $(PEERS)/python -m benchmarks.$$name $(if $(DATA),--data "$(DATA)") || exit; \
	done

isolated-peers:
	@if test -f .venv-isolated-peers/installed || $(ISOLATED_PEER_PYTHON) -c '' 2>/dev/null; then \
	  $(MAKE) --no-print-directory --silent .venv-isolated-peers/installed; \
	else \
	  echo "Skipping raptorbt and vectorbt: they need Python 3.13, and $(ISOLATED_PEER_PYTHON) does not run."; \
	fi

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

.venv-peers/installed: pyproject.toml
	$(PYTHON) -m venv .venv-peers
	$(PEERS)/pip install --quiet --editable . --group peers
	touch $@

.venv-isolated-peers/installed:
	$(ISOLATED_PEER_PYTHON) -m venv .venv-isolated-peers
	$(ISOLATED_PEERS)/pip install --quiet 'pip>=25.1'
	$(ISOLATED_PEERS)/pip install --quiet --group isolated-peers
	touch $@
