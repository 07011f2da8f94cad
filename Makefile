PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin
# onnxruntime has no release for musl (Alpine), and no marker can say so. Without it, recall goes by keywords.
LEFT_OUT := $(if $(findstring musl,$(shell ldd --version 2>&1)),onnxruntime onnx ml-dtypes sentencepiece)

.PHONY: run test lint bench weights

run: | $(UV)
	$(UV) sync --quiet --frozen --compile-bytecode --no-dev --inexact --python $(PYTHON) $(LEFT_OUT:%=--no-install-package %)
	$(BIN)/memoryconsole serve --demo

test: .venv/.dev
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.dev
	$(BIN)/python -m tests.benchmarks $(ARGS)

weights: .venv/.dev
	$(BIN)/python -m tests.training

.venv/.dev: uv.lock | $(UV)
	$(UV) sync --quiet --frozen --compile-bytecode --all-extras --python $(PYTHON)
	touch $@

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet 'uv>=0.14,<0.15'
