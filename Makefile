PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint pytest slow browser gpu

demo: .venv/installed
	$(BIN)/ganformer demo --out runs/demo

# The tests start dozens of processes, and without stored bytecode each compiles PyTorch's source anew.
unexport PYTHONDONTWRITEBYTECODE

test: .venv/installed
	$(MAKE) --jobs 2 --output-sync lint pytest

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

pytest: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal -m "not slow and not browser"

slow: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal -m slow

# Needs Chromium on the PATH.
browser: .venv/installed
	$(BIN)/pip install playwright
	$(BIN)/pytest tests/studio/test_page.py

# Installs nothing. GANFORMER and STYLEGAN2 are the official programs' folders, if you have them.
GPU_BENCHMARK = $(PYTHON) benchmarks/speed.py --device cuda --resolution 256 --channels 512 --batch 32 --cycles 1 --rounds 1
gpu: PYTHON = $(firstword $(wildcard $(BIN)/python) python3)
gpu:
	$(PYTHON) -m pytest -m gpu tests/lightning_modules/test_gpu.py tests/devices/test_devices.py
	$(GPU_BENCHMARK) $(if $(GANFORMER),--peer $(GANFORMER)) --ours float32 bf16 bf16+graphs
	$(GPU_BENCHMARK) $(if $(STYLEGAN2),--peer $(STYLEGAN2)) --ours bf16 bf16+compile --model stylegan2 --jobs train

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --no-compile --editable ".[dev]"
	touch $@
