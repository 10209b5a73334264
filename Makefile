PYTHON ?= python3
BIN := .venv/bin
BUNDLE := src/xai_widget/widget/static
# Packages are installed without bytecode. Many containers set this, and each kernel would compile torch again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test benchmark lint bundle format chromium

demo: .venv/demo
	$(BIN)/python -m jupyterlab notebooks/quickstart.ipynb $(if $(filter 0,$(shell id -u)),--allow-root) $(ARGS)

test: lint chromium
	$(BIN)/python -m pytest -n 2 --dist loadfile $(ARGS)

benchmark: chromium
	$(BIN)/python benchmarks/speed.py $(ARGS)

lint: .venv/test node_modules/.package-lock.json
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	npm run --silent lint
	npm run --silent typecheck

bundle: node_modules/.package-lock.json
	npm run --silent build -- --outdir=$(BUNDLE)

format: .venv/test node_modules/.package-lock.json
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	npm run --silent format

# Debian's own build where it can be installed, and otherwise Playwright's.
chromium: .venv/test
	@test -n "$$CHROMIUM" || command -v chromium || command -v chromium-browser \
		|| { test "$$(id -u)" = 0 && grep -qs '^ID=debian' /etc/os-release && apt-get update -qq \
			&& apt-get install -y -qq --no-install-recommends chromium fonts-liberation >/dev/null; } \
		|| $(BIN)/python -m playwright install chromium

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/demo .venv/test: .venv/%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --disable-pip-version-check --editable '.[$*]'
	touch $@

node_modules/.package-lock.json: package-lock.json
	npm ci --no-audit --no-fund
