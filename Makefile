PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

TORCH := torch==2.13.0

# On Linux, PyPI's torch brings some gigabytes of CUDA with it. `make TORCH_BUILD=pypi` takes that
# one even where no GPU is seen, as on a login node.
TORCH_BUILD ?= $(shell [ "$$(uname -s)" = Linux ] && ! nvidia-smi -L 2>/dev/null | grep -q ^GPU \
	&& echo cpu || echo pypi)

# Makes the environment $(1), with torch's CPU build if that is the one to have. pip's own sources
# come first, for machines that reach only a mirror.
define new_environment
$(PYTHON) -m venv $(1)
$(if $(filter cpu,$(TORCH_BUILD)),$(1)/bin/pip install --quiet --no-deps $(TORCH)+cpu 2>/dev/null \
	|| $(1)/bin/pip install --quiet --no-deps $(TORCH)+cpu --index-url https://download.pytorch.org/whl/cpu)
endef

.PHONY: install lowest demo test test-cluster lint

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml
	$(call new_environment,$(VENV))
	$(BIN)/pip install --quiet $(TORCH) --editable '.[dev]'
	touch $@

# Installs the lowest version that pyproject.toml allows of each dependency, and uses them all.
# The test that is left out builds a frame with a 5000-digit number, which needs pandas 3.
LOWEST ?= $(VENV)/lowest
lowest:
	$(call new_environment,$(LOWEST))
	$(LOWEST)/bin/python tests/lowest/pins.py > $(LOWEST)/pins.txt
	$(LOWEST)/bin/pip install --quiet --requirement $(LOWEST)/pins.txt --editable '.[dev]'
	$(LOWEST)/bin/pytest tests/lowest/check.py tests/envs/tables/test_reading.py \
		tests/envs/tables/test_download.py -k 'not test_any_frame_gives_a_table'

demo: install
	$(BIN)/rlsys qa ask envs/tables/example/tables/planets.csv "Which planet has the most moons?"
	echo "We waited." | $(BIN)/rlsys parser parse
	$(BIN)/rlsys qa train --out runs/demo

# A file's tests stay on one worker, because they share its fixtures and its Ray.
# tests/conftest.py orders the files.
TEST_WORKERS ?= 2
test: install
	$(BIN)/pytest --ignore tests/cluster -n $(TEST_WORKERS) --dist loadfile --no-loadscope-reorder

# Each of these starts the processes of several nodes, so they run one at a time.
test-cluster: install
	$(BIN)/pytest tests/cluster

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
