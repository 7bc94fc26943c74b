MAKEFLAGS += --no-print-directory
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
WHEELS := $(VENV)/wheels
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt
SOURCES := setup.py pyproject.toml constraints.txt $(shell find src/maskwright -type f -not -name '*.pyc')
ENGINE_TESTS := tests/automata tests/engine tests/frontends

.PHONY: demo test lint hostile soak fuzz fuzz-server bench test-package test-vllm test-sglang

# With the server too, so that all of the README then works in this environment.
demo: $(VENV)/installed-server
	@$(BIN)/python examples/eiffel.py

# The installed package is the compiled one; src holds the same code to run interpreted.
test: lint
	$(BIN)/python -c "import maskwright, sys; sys.exit(None if maskwright.COMPILED else 'the engine is not compiled')"
	$(BIN)/pytest
	PYTHONPATH=src $(BIN)/pytest $(ENGINE_TESTS) -m "not slow_interpreted"

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=src $(BIN)/lint-imports --no-cache --no-logo

hostile: $(VENV)/installed-dev
	OPENBLAS_NUM_THREADS=1 PYTHONPATH=tests $(BIN)/python -m hostile $(ONLY)

soak: $(VENV)/installed-dev
	$(BIN)/python -m benchmarks soak $(OPTIONS)

# SECONDS for each target, traced on the interpreted source; then what they found runs on the compiled build.
fuzz: $(VENV)/installed-dev
	@$(INSTALL) atheris
	PYTHONPATH=src:tests $(BIN)/python -m fuzz $(ONLY) --seconds $(or $(SECONDS),200)
	PYTHONPATH=tests $(BIN)/python -m fuzz $(ONLY) --replay

fuzz-server: $(VENV)/installed-dev
	MASKWRIGHT_FUZZ_SECONDS=$(or $(SECONDS),300) $(BIN)/pytest tests/server/test_fuzz.py

bench: $(VENV)/installed-dev
	$(BIN)/python -m benchmarks masks $(CASES) $(OPTIONS)

# Builds and installs the last commit several times, in fresh environments.
test-package: $(VENV)/installed-dev
	$(BIN)/pytest tests/package/installs.py

# The hosts run live, on the CPU, in environments of their own.
test-vllm: .venv-vllm-0.33/installed-host
	.venv-vllm-0.32/bin/python -m pytest tests/integrations/vllm
	.venv-vllm-0.33/bin/python -m pytest tests/integrations/vllm
	.venv-vllm-0.33/bin/python -m pytest tests/test_docs.py -k host_vllm

test-sglang: .venv-sglang/installed-host
	.venv-sglang/bin/python -m pytest tests/integrations/sglang
	.venv-sglang/bin/python -m pytest tests/test_docs.py -k host_sglang

.venv-%/installed-host: $(SOURCES)
	$(PYTHON) -m benchmarks.hosts.install $*
	@touch $@

$(BIN)/python:
	@$(PYTHON) -m venv $(VENV)

$(VENV)/installed: $(SOURCES) | $(BIN)/python
	@echo "Compiling maskwright, which takes a few minutes" >&2
	@rm -rf $(WHEELS)
	@$(BIN)/pip wheel --quiet --no-deps --wheel-dir $(WHEELS) . >&2
	@$(INSTALL) --no-deps --force-reinstall $(WHEELS)/*.whl >&2
	@touch $@

# One stamp for each extra.
$(VENV)/installed-%: $(VENV)/installed
	@echo "Installing maskwright[$*] into $(VENV)" >&2
	@$(INSTALL) "$$(ls $(WHEELS)/*.whl)[$*]" >&2
	@touch $@
