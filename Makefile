PYTHON ?= python3
BIN := .venv/bin
CLIENTS := .tools/clients
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
NPM_INSTALL := cd $(CLIENTS) && PATH="$$PWD/node/bin:$$PATH" npm install --no-package-lock --no-audit --no-fund --loglevel error

.PHONY: demo test lint bench clients frameworks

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
bench: .venv/.test .tools/compiled/.installed .tools/litellm/bin/litellm
	$(BIN)/python -m benchmarks.relay $(ARGS)
	$(BIN)/python -m benchmarks.reading
	$(BIN)/python -m benchmarks.explain
	$(BIN)/python -m benchmarks.analysis

.tools/compiled/.installed: benchmarks/requirements.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@

.tools/litellm/bin/litellm:
	$(PYTHON) -m venv .tools/litellm
	.tools/litellm/bin/pip install --quiet --disable-pip-version-check 'litellm[proxy]==1.108.22' prometheus-client

# Needs Linux and micromamba.
clients: .venv/.test $(CLIENTS)/python/.installed $(CLIENTS)/.agents
	$(BIN)/python -m tests.clients.matrix $(ARGS)

# Needs Linux.
frameworks: $(CLIENTS)/python/.frameworks
	$(CLIENTS)/python/bin/python -m tests.frameworks $(ARGS)

$(CLIENTS)/python/.frameworks: tests/frameworks/requirements.txt pyproject.toml $(CLIENTS)/python/.installed
	$(@D)/bin/pip install --quiet --disable-pip-version-check --requirement $< --editable .
	@touch $@

$(CLIENTS)/python/.installed: tests/clients/requirements.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@

$(CLIENTS)/node/bin/node:
	micromamba create --yes --quiet --prefix $(CURDIR)/$(CLIENTS)/node --override-channels --channel conda-forge nodejs=24

$(CLIENTS)/.sdks: tests/clients/package.json | $(CLIENTS)/node/bin/node
	cp $< $(CLIENTS)
	$(NPM_INSTALL) --omit dev
	@touch $@

# The coding agents are large, so CI does without them.
$(CLIENTS)/.agents: $(CLIENTS)/.sdks
	$(NPM_INSTALL)
	@touch $@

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
