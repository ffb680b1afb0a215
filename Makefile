# `make run` and `make test` each do all their own set-up.
PYTHON ?= python3
SUDO := $(shell [ "$$(id -u)" = 0 ] || echo sudo)
APT_INSTALL = $(SUDO) apt-get update -qq && \
	$(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends
TEST_PACKAGES := chromium espeak-ng fonts-dejavu-core git libasound2-plugins libatomic1 \
	libportaudio2 mosquitto mosquitto-clients openssl poppler-utils pulseaudio pulseaudio-utils systemd
DEV := .venv-dev/bin
NEWEST_PYTHON := 3.13
NEWEST := .venv-newest/bin
PYTEST := pytest -n 2 --dist loadfile
# To keep `make test` short, these run on one Python each. Any other test runs on both.
TRAINING_TESTS := tests/training
SLOW_TESTS := tests/audio/test_microphone.py tests/cli tests/doctor tests/exam tests/home \
	tests/monitor tests/pipeline tests/service
DATA ?= ../shared/data

.PHONY: run test lint test-oldest test-newest bench faults fleet schema train evaluate portability system-packages

run: .venv/installed
	@.venv/bin/phonoscope demo --report report.html

test: lint test-oldest test-newest

lint: .venv-dev/installed
	$(DEV)/ruff check .
	$(DEV)/ruff format --check .
	$(DEV)/lint-imports
	$(DEV)/mypy

test-oldest: system-packages .venv-dev/installed
	$(DEV)/$(PYTEST) $(SLOW_TESTS:%=--ignore=%)

# Upgraded at every run, since a library's next release can break what has not changed.
test-newest: system-packages | $(NEWEST)/pip
	$(NEWEST)/pip install -q --no-compile --upgrade --upgrade-strategy eager -e '.[test]'
	$(NEWEST)/$(PYTEST) $(TRAINING_TESTS:%=--ignore=%)

bench: system-packages .venv-dev/installed .venv-peers/installed
	$(DEV)/python -m benchmarks.speed $(DATA) --peers .venv-peers/bin/python $(BENCH)

faults fleet: system-packages .venv-dev/installed
	PYTHONPATH=tests $(DEV)/python benchmarks/$@.py

schema: .venv-dev/installed
	$(DEV)/python -m phonoscope.messages.schema > docs/schema.json

train: .venv-dev/installed
	$(DEV)/pip install -q -e '.[asr]'
	$(DEV)/phonoscope train $(DATA) --teacher

evaluate: .venv-dev/installed
	$(DEV)/phonoscope evaluate $(DATA) --cards firmware_models

portability:
	@command -v qemu-aarch64-static >/dev/null || { $(APT_INSTALL) qemu-user-static; }
	$(PYTHON) deploy/check_portability.py

system-packages:
	@for package in $(TEST_PACKAGES); do \
		dpkg-query -Wf '$${Status}' $$package 2>/dev/null | grep -q 'ok installed' || missing=1; \
	done; [ -z "$$missing" ] || { $(APT_INSTALL) $(TEST_PACKAGES); }

# Debian and Raspberry Pi OS ship venv's pip in a package of its own.
%/bin/pip:
	$(PYTHON) -m venv $* || { $(APT_INSTALL) python3-venv && $(PYTHON) -m venv --clear $*; }

$(NEWEST)/pip:
	python=$$(.ci/find-python $(NEWEST_PYTHON) .venv-python) && "$$python" -m venv .venv-newest

.venv/installed: pyproject.toml | .venv/bin/pip
	.venv/bin/pip install -q -e .
	@touch $@

.venv-dev/installed: pyproject.toml | .venv-dev/bin/pip
	$(DEV)/pip install -q --no-compile -e '.[train,web,dev]'
	@touch $@

# Phonet and tf_keras would each pull in the full TensorFlow.
.venv-peers/installed: benchmarks/peers.txt | .venv-peers/bin/pip
	.venv-peers/bin/pip install -q -r benchmarks/peers.txt
	.venv-peers/bin/pip install -q --no-deps phonet tf_keras
	@touch $@
