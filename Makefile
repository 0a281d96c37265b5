PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraints constraints.txt

.PHONY: help demo test quick upgrade-check lint format docs constraints

help:
	@echo "make demo         install Outvote in $(VENV) and run the whole pipeline on this machine"
	@echo "                  with DEMO_OPTIONS=--keep, leave it and its console running"
	@echo "make test         install every extra (torch is several GB) and run the tests"
	@echo "make quick        run the tests that need no server and no browser"
	@echo "make upgrade-check  let this worker take over from the last release, on real servers"
	@echo "make lint         ruff, mypy and the import rules"
	@echo "make format       let ruff rewrite the code"
	@echo "make docs         rewrite the tables of settings and metrics from the code"
	@echo "make constraints  pin the newest version of every dependency"

demo: $(VENV)/.outvote
	$(BIN)/outvote demo $(DEMO_OPTIONS)

test: $(VENV)/.extras
	.ci/install-system-programs
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder $(TEST_OPTIONS)

quick: $(VENV)/.dev
	$(BIN)/pytest -m 'not servers' $(TEST_OPTIONS)

upgrade-check: $(VENV)/.dev
	$(BIN)/python -m tests.stored.upgrade

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

docs: $(VENV)/.dev
	$(BIN)/python -m tests.docs.reference

constraints: $(BIN)/uv
	$(BIN)/uv pip compile pyproject.toml --quiet --upgrade --all-extras --universal --python-version 3.11 \
		--no-annotate --custom-compile-command "make constraints" --output-file constraints.txt

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit("Outvote needs Python 3.11 or later: try make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv

$(VENV)/.outvote: $(BIN)/uv pyproject.toml constraints.txt
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.dev: $(BIN)/uv pyproject.toml constraints.txt
	$(INSTALL) --editable '.[dev]'
	@touch $@

$(VENV)/.extras: $(BIN)/uv pyproject.toml constraints.txt
	$(INSTALL) --editable '.[dev,dask,neural]'
	@touch $@
