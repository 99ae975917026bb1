# Each target does its own set-up, in a virtual environment in this folder.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
KERNELS ?= -C cmake.define.TINYNET_ALL_KERNELS=ON  # so that the tests cover each instruction set
BUILD_INPUTS := pyproject.toml $(wildcard CMakeLists.txt tinynet/cpu/kernels/*)

.PHONY: train test docs bench lint stubs
.PRECIOUS: $(VENV)/has-%

train: $(VENV)/has-tinynet
	$(BIN)/python examples/conv_net.py $(ARGS)

test: $(VENV)/has-test
	$(BIN)/python -m pytest -q -n auto -m "not slow" $(ARGS)

docs: $(VENV)/has-docs
	$(BIN)/python -m sphinx -q -W -b html -d docs/_build/doctrees docs docs/_build/html
	$(BIN)/python -m sphinx -q -W -b doctest -d docs/_build/doctrees docs docs/_build/doctest
	@echo "The manual is at file://$(CURDIR)/docs/_build/html/index.html"

bench: $(VENV)/has-tinynet
	$(BIN)/python benchmarks/compare.py $(ARGS)
	$(if $(ARGS),,$(BIN)/python benchmarks/single_ops.py)

lint: $(VENV)/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/clang-format --dry-run -Werror tinynet/*/kernels/* tests/support/emulation/*.h

# Writes the .pyi files that tell editors and type checkers of the ops' exports and methods.
stubs: $(VENV)/has-lint
	$(BIN)/python tools/stubs.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# Installs tinynet, and again whenever the kernels change.
$(VENV)/has-tinynet: $(BUILD_INPUTS) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[examples]" $(KERNELS)
	touch $@

# Adds one of the dependency groups in pyproject.toml.
$(VENV)/has-%: $(VENV)/has-tinynet
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	$(BIN)/python -m pip install --quiet --group $*
	touch $@
