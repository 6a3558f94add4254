# Every target sets up what it needs. OLDEST=1 uses the oldest supported QGIS and libraries, in a folder of their own.
BUILD := build$(if $(OLDEST),/oldest)
PYTHON := $(BUILD)/bin/python

.PHONY: demo env test test-windows lint bench zip docs fixtures screenshots

demo: env
	@$(PYTHON) scripts/demo.py $(BUILD)/demo

env:
	@python3 scripts/environment.py --build $(BUILD) $(if $(OLDEST),--oldest)

# Idle OpenMP threads would spin, and starve the other test process.
test: $(if $(OLDEST),env,lint)
	OMP_WAIT_POLICY=passive $(PYTHON) -m pytest -q -n 2 --dist loadfile $(ONLY)

test-windows: env
	$(PYTHON) scripts/windows.py $(ONLY)

lint: env
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy
	$(PYTHON) $(BUILD)/env/bin/lint-imports --no-cache

bench: env
	@$(PYTHON) -m benchmarks $(ONLY)

# These come from the command line alone. Many shells set EMAIL, and that address must not be published by accident.
REPOSITORY :=
EMAIL :=
TRACKER :=
HOMEPAGE :=

zip: build/zip/ready
	@build/zip/bin/python scripts/plugin_zip.py dist \
		--repository="$(REPOSITORY)" --email="$(EMAIL)" --tracker="$(TRACKER)" --homepage="$(HOMEPAGE)"

# The ZIP needs no QGIS, only a Markdown reader for its manual.
build/zip/ready:
	python3 -m venv --clear build/zip
	build/zip/bin/python -m pip install -qq markdown-it-py
	@touch $@

docs: env
	$(PYTHON) scripts/algorithm_reference.py docs/algorithms.md

fixtures: env
	$(PYTHON) tests/fixtures/make_models.py

# In a network namespace of its own, or QGIS would fetch its news feed and fonts.
screenshots: env
	unshare -rn xvfb-run -a $(BUILD)/bin/qgis --noversioncheck --nologo --code scripts/screenshots.py
