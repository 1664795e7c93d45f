# Each target installs what it needs under .venv.
PYTHON ?= python3
MAIN := .venv/main
CORE := .venv/core
LOWEST := .venv/lowest
OPENFL := .venv/openfl

.PHONY: demo test test-lowest test-openfl lint reference benchmarks release

# The whole job on digits, with no dataset to download.
demo: $(MAIN)/.baselines
	$(MAIN)/bin/noniid-data build digits --out release/digits
	$(MAIN)/bin/python -m baselines.reproduce

# flwr-datasets holds `datasets` at 4, so the Hub tests run again on 5, without torch.
test: lint $(CORE)/.installed
	$(MAIN)/bin/pytest -q -n 2 --dist loadfile
	$(CORE)/bin/pytest -q tests/noniid_data/publish tests/noniid_data/release

# The tests, with each direct dependency at the lowest version that pyproject.toml allows.
# FREE names those to leave at their newest: make test-lowest FREE="torch torchvision"
# The linters stay out: they need a newer `rich` than the oldest Flower allows.
test-lowest: | $(LOWEST)/bin/pip
	$(LOWEST)/bin/python tests/support/lowest_versions.py $(FREE) > $(LOWEST)/constraints.txt
	$(LOWEST)/bin/pip install -q -c $(LOWEST)/constraints.txt \
		-e '.[cluster,flower]' medmnist pytest pytest-xdist
	$(LOWEST)/bin/pytest -q -n 2 --dist loadfile

# OpenFL needs older versions of grpcio and protobuf than Flower allows.
test-openfl: | $(OPENFL)/bin/pip
	$(OPENFL)/bin/pip install -q -e . torch 'openfl==1.9.*' pytest
	$(OPENFL)/bin/pytest -q tests/test_openfl.py

reference: $(MAIN)/.dev
	$(MAIN)/bin/python docs/reference.py > docs/reference.md

lint: $(MAIN)/.dev
	$(MAIN)/bin/ruff check
	$(MAIN)/bin/ruff format --check
	$(MAIN)/bin/mypy
	$(MAIN)/bin/lint-imports --no-cache

benchmarks: $(MAIN)/.dev
	$(MAIN)/bin/python -m benchmarks $(ARGS)

# Builds and verifies every pinned dataset that is at hand, and prints the push commands:
# make release OWNER=your-account ROOT=folder/of/official/files
release: $(MAIN)/.baselines
	$(MAIN)/bin/noniid-data release --results results $(if $(OWNER),--owner '$(OWNER)') \
		$(if $(ROOT),--root '$(ROOT)') $(ARGS)

$(MAIN)/bin/pip $(CORE)/bin/pip $(LOWEST)/bin/pip $(OPENFL)/bin/pip:
	$(PYTHON) -m venv $(@:/bin/pip=)

$(MAIN)/.baselines $(MAIN)/.dev: pyproject.toml | $(MAIN)/bin/pip
	$(MAIN)/bin/pip install -q -e '.[$(subst .,,$(@F))]'
	touch $@

$(CORE)/.installed: pyproject.toml | $(CORE)/bin/pip
	$(CORE)/bin/pip install -q -e . pytest 'datasets>=5' 'huggingface_hub>=2'
	touch $@
