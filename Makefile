# Each target sets up what it needs, in .venv, at the versions in constraints.txt.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt
# Without stored bytecode, each of the tests' many processes compiles the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: test test-slow demo site serve lint generated test-transformers test-engines test-serving test-reference test-ray \
	bench bench-render bench-decisions test-site test-wheel test-lowest install-engines verify test-lm-eval

test: .venv/dev.done
	$(BIN)/pytest --quiet --numprocesses 2

test-slow: .venv/dev.done
	$(BIN)/pytest --quiet --numprocesses 2 -m slow

demo: .venv/transformers.done
	$(BIN)/benchproof run demo
	$(BIN)/benchproof build
	@echo "To read the report, run 'make serve' and open http://127.0.0.1:8123/reports/demo/"

site: .venv/base.done
	$(BIN)/benchproof build

serve: .venv/base.done
	$(BIN)/benchproof serve

# The committed runs are as sealed, and their site is the same when built again, and valid to MkDocs.
verify: site
	$(BIN)/benchproof verify --site site
	$(BIN)/mkdocs build --strict --quiet --site-dir .cache/mkdocs-site

lint: .venv/dev.done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Writes the JSON Schema and the manual's reference pages from the source.
generated: .venv/base.done
	$(BIN)/python generator/reference.py

test-transformers: .venv/dev.done .venv/transformers.done
	$(BIN)/pytest --quiet -m transformers

# Needs micromamba, to install llama.cpp.
test-engines: .venv/dev.done
	$(BIN)/python -m tests.support.llama_cpp
	$(BIN)/pytest --quiet -m llama_cpp

test-lm-eval: .venv/dev.done .venv/lm-eval.done
	$(BIN)/python -m tests.support.llama_cpp
	$(BIN)/pytest --quiet --numprocesses 2 -m lm_eval

# Needs Linux, micromamba, 30 GB of disk, `unshare`, `ip` and libibverbs. The tests of Slurm need it, munge and root.
test-serving test-reference: test-%: .venv/dev.done
	$(BIN)/python -m tests.support.serving $(BIN)/pytest --quiet --numprocesses 2 --dist loadgroup -rs -m $*

# Installs ahead of time what the engines' tests above would.
install-engines: .venv/dev.done
	$(BIN)/python -m tests.support.serving

test-ray: .venv/dev.done .venv/ray.done
	$(BIN)/pytest --quiet -m ray

# Needs Linux, a C compiler, OpenSSL and two idle cores. It compares with vllm-rs and vllm where they are on PATH.
bench: .venv/base.done
	$(BIN)/python -m bench

# AGAINST names a clone of another version, which is then timed beside this one.
bench-render: .venv/dev.done
	$(BIN)/python -m tests.benchmarks.renderer $(if $(AGAINST),--against $(AGAINST))

# Prints the table in docs/validation/calibration.md.
bench-decisions: .venv/dev.done
	$(BIN)/python -m tests.benchmarks.decisions

# Needs Chromium, actionlint and npm on PATH.
test-site: .venv/dev.done .cache/axe/node_modules/axe-core
	$(BIN)/pytest --quiet --numprocesses 2 -m site

# Installs the wheel into a new environment, at the newest versions that fit.
test-wheel: .venv/dev.done
	$(BIN)/pytest --quiet -m wheel

# Runs the tests in an environment of its own, at the lowest version that pyproject.toml allows of each library.
# The generated files are left out: their layout is that of the pinned versions.
test-lowest: .cache/lowest/done
	.cache/lowest/bin/pytest --quiet --numprocesses 2 -k "not is_current and not are_current"

.cache/lowest/done: pyproject.toml
	$(PYTHON) -m venv --clear .cache/lowest
	.cache/lowest/bin/pip install --quiet --editable . $$($(PYTHON) tests/support/lowest.py) \
		beautifulsoup4 gguf hypothesis playwright pytest pytest-xdist scipy trustme
	@touch $@

.cache/axe/node_modules/axe-core:
	npm install --silent --no-package-lock --prefix .cache/axe axe-core@4.14.1

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit("benchproof needs Python 3.11 or later. Set PYTHON." if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv

.venv/base.done: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable .
	@touch $@

.venv/%.done: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable '.[$*]'
	@touch $@ .venv/base.done
