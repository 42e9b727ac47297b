# SPDX-License-Identifier: GPL-3.0-or-later
PYTHON ?= python3
PYTEST_ARGS ?=

MOLECULE := .cache/molecule
COLLECTION := .cache/ansible_collections/ccx/epyc

export ANSIBLE_COLLECTIONS_PATH := $(CURDIR)/.cache
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: help demo generate test lint pytest test-containers test-vm test-vm-long

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "%-18s%s\n", $$1, $$2}' $(MAKEFILE_LIST)

demo: .venv/requirements.installed | $(COLLECTION) ## Tune simulated hosts and show what changed
	@PYTHONPATH=.cache .venv/bin/python -m tools.demo

generate: .venv/requirements.installed | $(COLLECTION) ## Write the reference, argument specs and schema from the settings
	PYTHONPATH=.cache .venv/bin/python -m tools.generate

test: lint pytest ## Run the linters, the type checker and the tests that need no container or guest

lint: .venv/requirements-dev.installed | $(COLLECTION) ## Run only the linters and the type checker
	.venv/bin/yamllint --strict .
	.venv/bin/ansible-lint
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	$(if $(wildcard benchmarks/*.py),.venv/bin/mypy -p benchmarks)

pytest: .venv/requirements-dev.installed | $(COLLECTION) ## Run only the tests
	.venv/bin/pytest -n auto $(PYTEST_ARGS)

test-containers: require-containers $(MOLECULE)/podman.installed | $(COLLECTION) ## Run the container scenario
	$(call molecule,default)

test-vm: require-vm $(MOLECULE)/requirements.installed | $(COLLECTION) ## Tune, reboot and revert a QEMU guest
	$(call molecule,vm)

test-vm-long: require-vm-long .venv/requirements-dev.installed | $(COLLECTION) ## Run the other guest scenarios
	.venv/bin/pytest $(or $(PYTEST_ARGS),tests/vm)

molecule = PATH="$(CURDIR)/$(MOLECULE)/bin:$$PATH" \
	ANSIBLE_COLLECTIONS_PATH="$(CURDIR)/.cache:$(CURDIR)/$(MOLECULE)/collections" \
	molecule --base-config molecule/config.yml test --no-command-borders --scenario-name $(1)

require-%:
	@$(PYTHON) -m tools.testhosts require $*

# Ansible and Python find a collection only under ansible_collections/NAMESPACE/NAME.
$(COLLECTION):
	mkdir -p $(@D)
	ln -sfn ../../.. $@

.venv/bin/pip:
	$(PYTHON) -m venv .venv

.venv/%.installed: %.txt requirements.txt | .venv/bin/pip
	.venv/bin/pip install --quiet --requirement $<
	@touch $@

$(MOLECULE)/requirements.installed: requirements-molecule.txt requirements.txt
	$(PYTHON) -m venv $(MOLECULE)
	$(MOLECULE)/bin/pip install --quiet --requirement $<
	@touch $@

# The podman connection is taken from PyPI's `ansible` package, alone, so that no test can lean on another collection.
$(MOLECULE)/podman.installed: $(MOLECULE)/requirements.installed
	rm -f $(MOLECULE)/ansible-*.whl
	$(MOLECULE)/bin/pip download --quiet --no-deps --only-binary :all: --dest $(MOLECULE) 'ansible<13'
	$(MOLECULE)/bin/python -c 'import sys, zipfile; wheel = zipfile.ZipFile(sys.argv[1]); \
		wheel.extractall(sys.argv[2], [name for name in wheel.namelist() if "/containers/podman/" in name])' \
		$(MOLECULE)/ansible-*.whl $(MOLECULE)/collections
	@touch $@
