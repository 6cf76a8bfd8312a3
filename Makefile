PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: install demo test lint

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet torch==2.13.0 --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/rlsys qa ask envs/tables/example/tables/planets.csv "Which planet has the most moons?"
	echo "We waited." | $(BIN)/rlsys parser parse
	$(BIN)/rlsys qa train --out runs/demo

test: install
	$(BIN)/pytest

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
