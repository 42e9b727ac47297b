# SPDX-License-Identifier: GPL-3.0-or-later
PYTHON ?= python3
PYTEST_ARGS ?=

BIN := $(CURDIR)/.venv/bin
COLLECTION := .cache/ansible_collections/ccx/epyc

export ANSIBLE_COLLECTIONS_PATH := $(CURDIR)/.cache
export PATH := $(BIN):$(PATH)

.PHONY: help demo test lint pytest

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "%-18s%s\n", $$1, $$2}' $(MAKEFILE_LIST)

demo: .venv/requirements.installed | $(COLLECTION) ## Tune simulated hosts and show what changed
	@$(BIN)/python -m tools.demo

test: lint pytest ## Run the linters, the type checker and the tests that need no container or guest

lint: .venv/requirements-dev.installed | $(COLLECTION) ## Run only the linters and the type checker
	$(BIN)/yamllint --strict .
	$(BIN)/ansible-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(if $(wildcard benchmarks/*.py),$(BIN)/mypy -p benchmarks)

pytest: .venv/requirements-dev.installed | $(COLLECTION) ## Run only the tests
	$(BIN)/pytest -n auto $(PYTEST_ARGS)

# Ansible and Python find a collection only under ansible_collections/NAMESPACE/NAME.
$(COLLECTION):
	mkdir -p $(@D)
	ln -sfn ../../.. $@

.venv/bin/pip:
	$(PYTHON) -m venv .venv

.venv/%.installed: %.txt requirements.txt | .venv/bin/pip
	$(BIN)/pip install --quiet --requirement $<
	@touch $@
