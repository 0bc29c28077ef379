PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup test lint demo
setup: .venv/ready

.venv/ready: pyproject.toml setup.py
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable '.[dev]'
	$(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps parlai==1.7.2
	touch $@

test: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@# agents/, tasks/ and zoo/ are inside the package only once it is built.
	rm -rf build/typed
	$(BIN)/python setup.py --quiet build --build-lib build/typed 2>/dev/null
	cd build/typed && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache parlai_kg

demo: setup
	$(BIN)/parlai-kg demo

include $(wildcard tests/*/*.mk benchmarks/*.mk)
