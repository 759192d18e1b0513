PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed
# What CI tests against. Without them, `make test` skips the tests that need them.
PROGRAMS := @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 tsx@4.23.16

export PATH := $(CURDIR)/.agents/node_modules/.bin:$(PATH)
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo drill test lint agents

install: $(READY)

demo: $(READY)
	@$(BIN)/yaoki demo

drill: $(READY)
	@$(BIN)/yaoki drill

test: $(READY)
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --strict
	$(BIN)/lint-imports --no-cache

agents:
	npm install --prefix .agents --no-save --no-audit --no-fund --ignore-scripts $(PROGRAMS)
	node .agents/node_modules/@anthropic-ai/claude-code/install.cjs

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "yaoki needs Python 3.11 or later: make PYTHON=python3.12")'
	@echo "Installing yaoki into .venv; the first time takes a minute or two."
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@
