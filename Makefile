PYTHON ?= python3
VENV := .venv
GPU_VENV := .venv-gpu
BIN := $(VENV)/bin
PROTOC := $(BIN)/python -m grpc_tools.protoc -Iproto proto/coilsight/v1/inspection.proto

.PHONY: demo test stubs benchmarks gpu-check

# Simulates galvanized strip, fits, teaches kinds, and grades three coils for a stand-in PLC. All is left in demo/.
demo: $(VENV)/.run
	$(BIN)/python scripts/demo.py demo

test: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	PATH="$(CURDIR)/.venv-tools/bin:$$PATH" $(BIN)/pytest

stubs: $(VENV)/.dev
	$(PROTOC) --python_out=coilsight --pyi_out=coilsight --grpc_python_out=coilsight

# Every table of docs/accuracy.md and docs/speed.md. The real sets are read from $COILSIGHT_DATA.
benchmarks: $(VENV)/.dev
	$(BIN)/pip install -c constraints.txt -r benchmarks/requirements.txt
	$(BIN)/python -m benchmarks

gpu-check: $(GPU_VENV)/.ready
	$(GPU_VENV)/bin/pytest -m gpu --require-gpu
	$(GPU_VENV)/bin/python -m benchmarks gpu

$(VENV)/.run: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -c constraints.txt -e ".[cpu,train]"
	touch $@

$(VENV)/.dev: $(VENV)/.run
	$(BIN)/pip install -c constraints.txt -e ".[cpu,train,tensorrt,dev]"
	# Apart from the rest, since it clashes with onnxruntime. A test asks it which operators have CUDA kernels.
	$(BIN)/pip install -c constraints.txt --no-deps --upgrade --target $(VENV)/onnxruntime-gpu onnxruntime-gpu
	touch $@

$(GPU_VENV)/.ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(GPU_VENV)
	$(GPU_VENV)/bin/pip install -c constraints.txt -e ".[gpu,train,tensorrt,dev]" -r benchmarks/requirements.txt
	touch $@
