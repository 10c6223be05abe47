PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --disable-pip-version-check -c constraints.txt

.PHONY: install demo test lint docs bench gpu

install: .venv/installed

demo: install
	$(BIN)/pivotqa demo

test: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/python -m jobs.reference > docs/reference.md

BENCH := $(BIN)/python -m benchmarks

bench: .venv/installed-bench
	@test -d "$(PIVOTQA_DATA)" || { echo "set PIVOTQA_DATA to the data folder; see docs/benchmarks.md"; exit 2; }
	$(BENCH) prose $(PIVOTQA_DATA)
	$(BENCH) extract $(PIVOTQA_DATA)/wiki/dumps/bench-multistream.xml.bz2
	$(BENCH) generate $(PIVOTQA_DATA)/squad/dev-v1.1.json.xz
	$(BENCH) host $(PIVOTQA_DATA)/squad/dev-v1.1.json.xz
	$(BENCH) job $(PIVOTQA_DATA)/wiki/paragraphs-2018.jsonl.xz
	$(BENCH) job $(PIVOTQA_DATA)/wiki/paragraphs-2018.jsonl.xz --model small
	$(BENCH) memory $(PIVOTQA_DATA)/wiki/paragraphs-2018.jsonl.xz
	$(BENCH) reader $(PIVOTQA_DATA)/squad/train-v1.1-rebuilt.json.xz
	$(BENCH) faults
	$(BENCH) plan

# It makes no venv, since a GPU machine's own Python has the torch that suits its driver.
GPU_PYTHON ?= $(if $(wildcard .venv/installed),$(BIN)/python,$(PYTHON))
GPU_NEEDS := click fsspec httpx jinja2 numba py3langid pyarrow pydantic pytest regex sentencepiece sentencex tenacity

gpu: export PYTHONPATH := $(CURDIR)/.gpu-packages$(if $(PYTHONPATH),:$(PYTHONPATH))
gpu:
	@$(GPU_PYTHON) -c 'import sys, torch; sys.exit(not torch.cuda.is_available() and f"torch {torch.__version__} finds no GPU")'
	@missing=$$($(GPU_PYTHON) -c 'import sys, importlib.util as u; print(*(n for n in sys.argv[1:] if not u.find_spec(n)))' $(GPU_NEEDS)); \
	[ -z "$$missing" ] || $(GPU_PYTHON) -m pip install -q -c constraints.txt --target .gpu-packages $$missing
	$(GPU_PYTHON) -m benchmarks gpu

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "pivotqa needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -q -e .
	touch $@

.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -q -e '.[$*]'
	touch .venv/installed $@
