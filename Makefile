PYTHON ?= python$(file < .python-version)
BIN := .venv/bin
INSTALL ?= $(BIN)/python -m pip install

.PHONY: run test lint test-cluster bench reference

run: .venv/installed
	$(BIN)/python -m tuner.run search_spaces/quickstart.yaml

test: lint
	$(BIN)/python -m pytest -n 2 --dist loadgroup

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-cluster: .venv/installed-dev .tools/installed
	PATH="$(CURDIR)/.tools/bin:$$PATH" $(BIN)/python -m pytest -m cluster tests/cluster

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks.driver check
	$(BIN)/python -m benchmarks.replay
	$(BIN)/python -m benchmarks.driver overhead
	$(BIN)/python -m benchmarks.driver script
	$(BIN)/python -m benchmarks.views
	$(BIN)/python -m benchmarks.loading
	OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks.step
	$(BIN)/python -m benchmarks.operations
	OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks.gan_mae
	$(BIN)/python -m benchmarks.processes --cases pretrain finetune

reference: .venv/installed
	$(BIN)/python -m tuner.spec.reference docs

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

# torch-mimicry is the step benchmark's peer. Only its networks are used, and they need none of its requirements.
.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	$(INSTALL) --no-deps torch-mimicry==0.1.16
	touch $@ .venv/installed

.tools/installed:
	micromamba create --yes --prefix $(CURDIR)/.tools --channel conda-forge docker-compose postgresql seaweedfs
	touch $@
