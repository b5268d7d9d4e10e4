PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
BENCH ?= speed
LOCK := envs/requirements.lock

.PHONY: demo install test test-slow lint bench verify schema lock

demo: install
	@$(BIN)/snakemake --cores all --scheduler greedy --rerun-incomplete --quiet rules host

install: $(VENV)/.installed

$(VENV)/.installed: $(LOCK) pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11, 4) and "Python 3.11.4 or later is needed: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --no-deps --requirement $(LOCK) --editable .
	touch $@

# The libraries that tests and benchmarks compare against.
$(VENV)/.peers: $(VENV)/.installed envs/peers.lock
	$(BIN)/pip install --no-deps --requirement envs/peers.lock
	touch $@

# The workers fill the cores already, and threads of their own would only wait for each other.
test test-slow: export OMP_NUM_THREADS = 1

test: install
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadgroup -m "not slow" $(PYTEST_FLAGS)

test-slow: $(VENV)/.peers
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadgroup -m slow $(PYTEST_FLAGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/snakemake --lint

bench: $(VENV)/.peers
	for name in $(BENCH); do OMP_NUM_THREADS=1 $(BIN)/python benchmarks/$$name.py || exit; done

# Its own small environment: checking records needs neither torch nor Snakemake.
verify: .venv-verify/.installed
	.venv-verify/bin/everylabel verify results/reference/*/

.venv-verify/.installed: $(LOCK) Makefile
	$(PYTHON) -m venv .venv-verify
	.venv-verify/bin/pip install --quiet --constraint $(LOCK) numpy pandas scipy pydantic filelock jinja2 typer tqdm charset-normalizer
	.venv-verify/bin/pip install --quiet --no-deps --editable .
	touch $@

schema: install
	$(BIN)/python -c "from everylabel.studies.settings import study_schema; print(study_schema())" > workflow/schemas/study.schema.json

# Needs uv. It keeps the versions that are pinned already, where it can.
lock:
	uv pip compile pyproject.toml --extra dev $(LOCK_FLAGS) --output-file $(LOCK)
	uv pip compile pyproject.toml --extra dev --extra peers $(LOCK_FLAGS) --constraint $(LOCK) | grep -vxFf $(LOCK) > envs/peers.lock

LOCK_FLAGS = --universal --python-version 3.11.4 --no-header --no-annotate --quiet
