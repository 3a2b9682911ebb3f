# A front for CMake and Ninja. docs/development.md describes each target.

BUILD ?= build
JOBS ?= $(shell nproc)
WERROR ?= OFF
FUZZ_SECONDS ?= 600
CMAKE_FLAGS ?=

TEGULA = $(BUILD)/bin/tegula
TEST_TOOLS = $(abspath $(BUILD))/test-tools
TEST_PACKAGES = 'scipy>=1.15,<2' opencv-python-headless==5.1.0.95 'nanobind>=3.1,<4' 'pytest>=9,<10' \
                array-api-strict mpi4py ipython 'pydicom>=3,<4' babi==1.8.0
CONFIGURE = cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING -DTEGULA_WERROR=$(WERROR) $(CMAKE_FLAGS)
NINJA = ninja -C $(BUILD) -j $(JOBS)

# Ninja does the work in parallel, and two of them must not share a folder.
.NOTPARALLEL:
.PHONY: all setup demo configure-tests build-tests test test-all test-packages lint format fuzz clean

all:
	@test -f $(BUILD)/build.ninja || $(CONFIGURE) || { echo "'make setup' installs what is missing." >&2; exit 1; }
	@$(NINJA) tegula tegula_c

setup:
	@scripts/install-packages build

demo: setup all
	@scripts/demo $(TEGULA) $(BUILD)/heat.png

configure-tests:
	@scripts/install-packages build test mpi
	@scripts/install-python $(TEST_TOOLS) $(TEST_PACKAGES)
	@$(CONFIGURE) -DTEGULA_TESTS=ON -DTEGULA_PYTHON=ON -DPython_EXECUTABLE=$(TEST_TOOLS)/bin/python

build-tests: configure-tests
	@$(NINJA)

test: build-tests
	@scripts/run-tests $(BUILD)

test-all: build-tests
	@TEGULA_TEST_ALL=1 scripts/run-tests $(BUILD)

test-packages:
	@WERROR=$(WERROR) scripts/test-packages $(BUILD)

lint: configure-tests
	@scripts/lint $(BUILD) $(JOBS)

format:
	@scripts/lint --format $(BUILD)

fuzz:
	@scripts/fuzz $(BUILD)/fuzz $(JOBS) $(FUZZ_SECONDS)

clean:
	@test ! -f $(BUILD)/build.ninja || $(NINJA) -t clean

include bench/targets.mk
