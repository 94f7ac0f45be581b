PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
ARCH ?= $(shell uname -m)
VOSK_LANGUAGE ?= en
PARSELMOUTH ?= yes
CAN ?= yes

.PHONY: demo test check bundle references benchmark package parselmouth pins check-arm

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
	$(BIN)/python -m pip download --quiet --no-deps --dest build Resemblyzer==0.1.4
	$(BIN)/carmood train --recipe configs/default_bundle.toml --out carmood/default_bundle

references: $(VENV)/installed $(VENV)/vosk-model
	$(BIN)/carmood replay carmood/drives/synthetic_drive.opus --vosk-model $(VENV)/vosk-model \
		--against tests/drives/references --update

benchmark: $(VENV)/installed-benchmark $(VENV)/vosk-model
	$(BIN)/python -m tools.benchmark data --vosk-model $(VENV)/vosk-model

package: $(VENV)/installed-package
	$(BIN)/python -m tools.package build $(ARCH) --language $(VOSK_LANGUAGE) --parselmouth $(PARSELMOUTH) --can $(CAN) \
		$(if $(VOSK_MODEL),--vosk-model "$(patsubst ~/%,$(HOME)/%,$(VOSK_MODEL))")

parselmouth pins: $(VENV)/installed-package
	$(BIN)/python -m tools.package $@

check-arm: $(VENV)/installed-package $(VENV)/vosk-model
	$(BIN)/python -m tools.package $@ --vosk-model $(VENV)/vosk-model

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
