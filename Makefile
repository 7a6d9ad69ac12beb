PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

# Test tools and libraries report to nobody.
export DO_NOT_TRACK = 1
export HF_HUB_DISABLE_TELEMETRY = 1
export LANGSMITH_TRACING = false
# The tests start many processes, each of which would compile the project again.
unexport PYTHONDONTWRITEBYTECODE

PARALLEL = -n auto --maxprocesses 4 --dist worksteal

.PHONY: install demo test test-browser test-slow test-exhaustive lint lock check-wheels

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml requirements.txt requirements-dev.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Knowgate needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --disable-pip-version-check -r requirements.txt -r requirements-dev.txt
	$(BIN)/pip install --disable-pip-version-check --no-deps --editable .
	touch $@

demo: install
	$(BIN)/knowgate demo $(ARGS)

test: install
	$(BIN)/pytest $(PARALLEL) $(ARGS)

test-browser: install
	$(BIN)/pytest -m 'browser and not exhaustive' $(ARGS)

test-slow: install
	$(BIN)/pytest $(PARALLEL) -m 'slow and not exhaustive' $(ARGS)

test-exhaustive: install
	$(BIN)/pytest $(PARALLEL) -m exhaustive $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PYTHONPATH=.:platform $(BIN)/mypy
	PYTHONPATH=platform $(BIN)/lint-imports
	DJANGO_SETTINGS_MODULE=tests.settings $(BIN)/python manage.py makemigrations --check --dry-run

# After a change to the dependencies in pyproject.toml. ARGS=--upgrade takes newer releases.
COMPILE = $(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --no-annotate --custom-compile-command "make lock"
lock:
	$(COMPILE) --extra servers --extra smb -o requirements.txt $(ARGS)
	$(COMPILE) --extra dev -c requirements.txt -o requirements-dev.txt $(ARGS)

check-wheels: install
	for platform in x86_64-manylinux_2_28 aarch64-manylinux_2_28 x86_64-apple-darwin aarch64-apple-darwin; do \
		MACOSX_DEPLOYMENT_TARGET=14.0 $(BIN)/uv pip compile requirements.txt --quiet --only-binary :all: \
			--python-version 3.11 --python-platform $$platform >/dev/null || exit; \
	done

include deploy/services.mk
