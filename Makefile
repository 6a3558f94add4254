# Every target sets up what it needs. `make test QGIS=3.40` uses another QGIS, in a build folder of its own.
BUILD := build$(if $(QGIS),/qgis-$(QGIS))
PYTHON := $(BUILD)/bin/python

.PHONY: demo env test lint bench zip docs

demo: env
	@$(PYTHON) scripts/demo.py $(BUILD)/demo

env:
	@python3 scripts/environment.py --build $(BUILD) $(if $(QGIS),--qgis $(QGIS))

test: lint
	$(PYTHON) -m pytest -q -n 2 --dist loadfile $(ONLY)

lint: env
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	MYPYPATH=$(BUILD)/plugins $(PYTHON) -m mypy

bench: env
	@$(PYTHON) -m benchmarks $(ONLY)

zip:
	@python3 scripts/plugin_zip.py dist

docs: env
	$(PYTHON) scripts/algorithm_reference.py docs/algorithms.md
