PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test lint bench

demo: .venv/.run
	$(BIN)/whystop demo

test: .venv/.test
	$(BIN)/pytest --numprocesses 2 $(ARGS)

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs Linux and nginx.
bench: .venv/.test .tools/litellm/bin/litellm
	$(BIN)/python -m benchmarks.relay --litellm .tools/litellm/bin/litellm $(ARGS)
	$(BIN)/python -m benchmarks.reading

.tools/litellm/bin/litellm:
	$(PYTHON) -m venv .tools/litellm
	.tools/litellm/bin/pip install --quiet --disable-pip-version-check 'litellm[proxy]==1.108.22' prometheus-client

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable .
	@touch $@

.venv/.test: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable '.[test]'
	@touch $@

.venv/.lint: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable '.[test,lint]'
	@touch $@
