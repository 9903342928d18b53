PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test lint

demo: .venv/.product
	$(BIN)/restdx demo

test: .venv/.development
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadgroup

lint: .venv/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.product: pyproject.toml constraints.txt
	@echo "Installing restdx into .venv; this takes a few minutes, once."
	$(PYTHON) -m venv .venv
	$(INSTALL) $(shell grep '^torch==' constraints.txt)
	$(INSTALL) --editable '.[web]'
	touch $@

.venv/.development: .venv/.product
	$(INSTALL) --editable '.[dev]'
	touch $@
