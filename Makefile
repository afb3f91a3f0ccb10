PYTHON ?= python3
BIN := .venv/bin
PIP := -m pip install --quiet --disable-pip-version-check --no-compile
# Quicker than pip's own compiling, which uses one core and includes the libraries' tests.
# As in pip, a file that does not compile is no error.
COMPILE := -m compileall -qq -j 0 -x /site-packages/.*/tests/
PACKAGES := user_input valuesets fhir_mapping cvd_models cvd_studies cds_service

.PHONY: demo test lint peers benchmark mutate docs pins

demo: .venv/.installed
	$(BIN)/heartcards demo

# The workers fill the cores, so threads within them would only get in each other's way.
test: .venv/.installed-dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 3

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	if [ -x $(BIN)/hadolint ]; then $(BIN)/hadolint Dockerfile; fi

# Third-party software for the tests, each in an environment of its own.
peers: .peers/sekmet/.installed tests/peers/node_modules

# docs/figures.md says what the folder RECORDS holds.
benchmark: .venv/.installed-dev .peers/benchmarks/.installed
	$(BIN)/python -m benchmarks $(RECORDS) --full

# Makes one small fault at a time in MODULE, and prints those that TESTS do not notice.
# After Ctrl-C it prints those found so far. Its totals include the faults that were left out.
# cosmic-ray rewrites the file that it mutates, so it is given a copy of the checkout.
mutate: .venv/.installed-dev .peers/cosmic-ray/.installed
	$(if $(and $(MODULE),$(TESTS)),,$(error usage: make mutate MODULE=file.py TESTS='test files'))
	@set -e; copy=$$(mktemp -d); trap 'rm -rf "$$copy"' EXIT; trap 'exit 1' HUP INT TERM; \
	git ls-files -z --cached --others --exclude-standard \
		| tar -c --null --ignore-failed-read --files-from - | tar -x -C "$$copy"; \
	cd "$$copy"; \
	export PYTHONPATH="$$copy" PATH="$(abspath $(BIN)):$(CURDIR)/.peers/cosmic-ray/bin:$$PATH"; \
	sed 's|@MODULE@|$(patsubst $(CURDIR)/%,%,$(abspath $(MODULE)))|; s|@TESTS@|$(TESTS)|' \
		tests/peers/cosmic-ray.toml > mutate.toml; \
	cosmic-ray init mutate.toml mutants.db; \
	cr-filter-operators mutants.db mutate.toml; \
	cosmic-ray baseline mutate.toml; \
	trap : INT; cosmic-ray exec mutate.toml mutants.db || status=$$?; \
	cr-report --surviving-only --show-diff mutants.db; exit $${status:-0}

docs: .venv/.installed
	$(BIN)/python -m scripts.predictors_page > docs/reference/predictors.md
	$(BIN)/python -m scripts.advice_page > docs/reference/advice.md

pins: .venv/.installed-dev
	$(BIN)/python -m pip freeze --exclude-editable > constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python $(PIP) --constraint constraints.txt --editable .
	-$(BIN)/python $(COMPILE) .venv/lib $(PACKAGES)
	touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python $(PIP) --constraint constraints.txt --editable '.[dev]'
	-$(BIN)/python $(COMPILE) .venv/lib $(PACKAGES)
	touch $@ .venv/.installed

.peers/sekmet/.installed: tests/peers/sekmet.txt
.peers/benchmarks/.installed: benchmarks/peers/requirements.txt
.peers/cosmic-ray/.installed: tests/peers/cosmic-ray.txt
.peers/sekmet/.installed .peers/benchmarks/.installed .peers/cosmic-ray/.installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python $(PIP) --requirement $<
	-$(@D)/bin/python $(COMPILE) $(@D)/lib
	touch $@

tests/peers/node_modules: tests/peers/package.json tests/peers/package-lock.json
	npm ci --prefix tests/peers --ignore-scripts --no-audit --no-fund --loglevel error
	touch $@
