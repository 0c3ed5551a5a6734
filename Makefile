PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: demo test test-all gpu-check lint format schema docs install redis

demo: install redis
	.venv/bin/python examples/demo.py

# Many tests mostly wait for servers, so three processes pay off even on two cores.
# They start a thousand processes, each of which would compile the source if bytecode were not kept.
PYTEST = OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= .venv/bin/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

test: .venv/.dev redis
	$(PYTEST) -m "not long"

test-all: .venv/.dev redis
	$(PYTEST)

# Installs nothing, so that it runs where there is no network. `make test` installs all that it needs.
gpu-check:
	$(PYTHON) -m benchmarks.gpu_check

lint: .venv/.dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

format: .venv/.dev
	.venv/bin/ruff check --fix .
	.venv/bin/ruff format .

install: .venv/.installed

redis: | .venv
	@scripts/install-redis

.venv:
	$(PYTHON) -c 'import sys; sys.exit("lexstream needs Python 3.11 or newer: make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | .venv
	.venv/bin/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | .venv
	.venv/bin/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	touch $@ .venv/.installed

schema: install
	.venv/bin/python -c 'import json, lexstream.schemas.results as r; print(json.dumps(r.Result.model_json_schema(), indent=2))' > schemas/result.schema.json

docs: install
	.venv/bin/python scripts/reference_pages.py
