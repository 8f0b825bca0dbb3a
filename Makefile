PYTHON ?= python3
UV := .tools/bin/uv
RUN := .venv/bin

.PHONY: setup demo test lint

setup: $(UV)
	$(UV) sync --frozen --quiet --python $(PYTHON)

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/python -m pip install --quiet "uv>=0.14,<0.15"

demo: setup
	$(RUN)/learnfit demo

test: setup
	$(RUN)/pytest --numprocesses 2 --dist loadfile

lint: setup
	$(RUN)/ruff check .
	$(RUN)/ruff format --check .
	$(RUN)/mypy
	$(RUN)/lint-imports
