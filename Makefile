# Every target sets up what it needs, inside this folder. docs/development.md describes them.

PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt
KERNEL := tokenizers/kernel
STUBS := client/tokenwell_client/v1

# The name changes when Rust arrives or leaves, which installs anew.
INSTALLED := .venv/installed-$(if $(shell command -v cargo),with,without)-cargo
DEVELOPING := .venv/dev-tools
GENERATORS := .tools/generators
LEARNING := .tools/learning
export PATH := $(PATH):$(CURDIR)/.tools/programs/bin

.PHONY: serve test test-hub test-fuzz test-install test-faults test-browser test-learning \
	test-cluster test-containers lint format stubs check-stubs bench programs clean

serve: $(INSTALLED)
	@exec $(BIN)/tokenwell serve $(ARGS)

test: $(DEVELOPING)
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile $(ARGS)

test-hub: $(DEVELOPING)
	$(BIN)/pytest -m hub $(ARGS)

test-fuzz: $(DEVELOPING)
	$(BIN)/pytest -m fuzz $(ARGS)

test-install: $(DEVELOPING) programs
	$(BIN)/pytest -m install $(ARGS)

test-faults: $(DEVELOPING)
	$(BIN)/pytest -m faults $(ARGS)

test-browser: $(DEVELOPING)
	$(BIN)/pytest -m browser $(ARGS)

test-learning: $(DEVELOPING) $(LEARNING)/installed
	PYTHONPATH=$(CURDIR)/$(LEARNING) $(BIN)/pytest -m learning tests/learning $(ARGS)

# Dask's ports have no access control, so they open in a network namespace that has only loopback.
test-cluster: $(DEVELOPING)
	unshare --net --map-root-user \
	  sh -c 'ip link set lo up && exec "$$@"' - $(BIN)/pytest -m cluster tests/cluster $(ARGS)

test-containers: $(DEVELOPING)
	$(BIN)/pytest -m containers $(ARGS)

lint: $(DEVELOPING) programs check-stubs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy benchmarks examples
	cd $(KERNEL) && cargo fmt --check && cargo clippy --quiet --all-targets -- --deny warnings
	buf lint proto
	buf format --diff --exit-code proto
	biome check --error-on-warnings

format: $(DEVELOPING) programs
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	cd $(KERNEL) && cargo fmt
	buf format --write proto
	biome check --write

stubs: $(GENERATORS)/installed
	scripts/generate_stubs $(GENERATORS) client

check-stubs: $(GENERATORS)/installed
	rm -rf .tools/stubs
	scripts/generate_stubs $(GENERATORS) .tools/stubs/client
	diff --exclude='__*' $(STUBS) .tools/stubs/$(STUBS)

bench: $(DEVELOPING)
	$(BIN)/python -m benchmarks $(ARGS)

programs:
	@{ command -v biome && command -v buf && command -v grpcurl; } >/dev/null \
	  || micromamba create --quiet --yes --prefix $(CURDIR)/.tools/programs -c conda-forge \
	    biome=2.4 buf grpcurl \
	  || { echo "Put biome, buf and grpcurl on the PATH, or micromamba, which fetches them." >&2; exit 1; }

clean:
	rm -rf .venv .tools build dist $(KERNEL)/target tokenizers/tokenwell/_kernel*.so

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' \
	  || { echo "Tokenwell needs Python 3.11 or later. Name one: make PYTHON=python3.12" >&2; exit 1; }
	$(PYTHON) -m venv .venv

# The old kernel goes first, or it would hide a failure to compile the new one.
$(INSTALLED): pyproject.toml constraints.txt $(KERNEL)/Cargo.toml \
		$(shell find $(KERNEL)/src -name '*.rs') | $(BIN)/pip
	@echo "Installing into .venv. The first time takes about a minute."
	@rm -f .venv/installed-* tokenizers/tokenwell/_kernel*.so
	@$(PIP) --editable .
	@touch $@

$(DEVELOPING): pyproject.toml constraints.txt | $(INSTALLED)
	$(PIP) --editable '.[dev]'
	@touch $@

# Stubs refuse a runtime older than their generator, so this version is the floor for users.
$(GENERATORS)/installed: Makefile
	$(PYTHON) -m venv $(GENERATORS)
	$(GENERATORS)/bin/pip install --quiet --disable-pip-version-check \
	  grpcio-tools==1.76.0 mypy-protobuf==5.1.0
	@touch $@

# Apart from .venv: torch takes 6 GB, and transformers would import it in every other test.
$(LEARNING)/installed: constraints.txt | $(BIN)/pip
	rm -rf $(LEARNING)
	$(PIP) --target $(LEARNING) torch gensim
	@touch $@
