PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: demo test check bundle references benchmark

demo: $(VENV)/installed
	$(BIN)/carmood demo

test: $(VENV)/installed-test $(VENV)/vosk-model
	$(BIN)/pytest -n 2 --dist worksteal

check: $(VENV)/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bundle: $(VENV)/installed-finetune
	$(BIN)/carmood train --recipe configs/default_bundle.toml --out carmood/default_bundle

references: $(VENV)/installed $(VENV)/vosk-model
	$(BIN)/carmood replay carmood/drives/synthetic_drive.opus --vosk-model $(VENV)/vosk-model \
		--against tests/drives/references --update

benchmark: $(VENV)/installed-benchmark $(VENV)/vosk-model
	$(BIN)/python -m tools.benchmark data --vosk-model $(VENV)/vosk-model

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@

$(VENV)/vosk-model: | $(BIN)/python
	$(BIN)/python tools/rigs/unpack_vosk_model.py $@
