PYTHON ?= python3
BIN := .venv/bin
FRESH := build/wheel-venv
LOWEST := build/lowest-venv
QUIETLY := --quiet --disable-pip-version-check

.PHONY: demo test test-wheel test-lowest lint docs bench

demo: .venv/run
	$(BIN)/mark1 run letters

test: .venv/dev
	$(BIN)/pytest -n 2 --dist worksteal

# The tests against the wheel in a fresh environment: make test-wheel PYTHON=python3.13 [TESTS=tests/test_engine.py]
# The wheel is built from the sdist, which leaves out stale files. Nothing puts the checkout on the tests' path.
test-wheel:
	$(PYTHON) -m venv --clear $(FRESH)
	$(FRESH)/bin/pip install $(QUIETLY) build
	$(FRESH)/bin/pyproject-build --quiet --outdir $(FRESH)
	$(FRESH)/bin/pip install $(QUIETLY) "$$(echo $(FRESH)/*.whl)[dev]"
	PYTHONPATH= PYTHONSAFEPATH=1 $(FRESH)/bin/pytest -n 2 $(TESTS)

# The tests with the lowest version that pyproject.toml allows of each direct dependency. Those versions have wheels
# for Python 3.11: make test-lowest PYTHON=python3.11 [TESTS=tests/test_engine.py]
test-lowest:
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/pip install $(QUIETLY) uv
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --editable ".[test]"
	$(LOWEST)/bin/pytest -n 2 $(TESTS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: .venv/dev
	$(BIN)/python docs/generate_api.py

# make bench [ROWS=targets]
bench: .venv/dev
	$(BIN)/python benchmarks/run.py $(ROWS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/run: pyproject.toml | $(BIN)/python
	$(BIN)/pip install $(QUIETLY) --editable .
	touch $@

.venv/dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install $(QUIETLY) $(INSTALL_OPTIONS) --editable ".[dev]"
	touch $@ .venv/run
