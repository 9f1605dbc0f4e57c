# Only a wrapper: CMakeLists.txt is the build. Run deploy/setup.sh once first.
JOBS ?= $(shell nproc)
TEST_JOBS ?= 2
VENV ?= $(CURDIR)/.venv
export PATH := $(VENV)/bin:$(PATH)

# Where there is no CUDA toolkit, deploy/setup.sh puts NVIDIA's libraries in the Python environment.
cuda_wheels := $(shell echo $(wildcard $(VENV)/lib/python*/site-packages/nvidia/*/lib) | tr ' ' :)
ifneq ($(cuda_wheels),)
export LD_LIBRARY_PATH := $(cuda_wheels)$(if $(LD_LIBRARY_PATH),:$(LD_LIBRARY_PATH))
endif

# deploy/setup.sh installs this one too, and the tests fail without it.
ifeq ($(shell uname -m),x86_64)
export HREX_OLDEST_NVRTC ?= $(VENV)/oldest-nvrtc/nvidia/cuda_nvrtc/lib/libnvrtc.so.12
endif

configure = cmake -S . -G Ninja --log-level=WARNING -DCMAKE_BUILD_RPATH=$(cuda_wheels)
tracked = $(shell git ls-files --cached --others --exclude-standard $(1))

.PHONY: all demo test test-threads bench deb wheel conda test-packages lint format options clean test-programs

all:
	$(configure) -B build
	cmake --build build -j $(JOBS)

demo: all
	examples/demo.sh build/bin/hrex build/demo

# A sanitizer's report needs only line numbers, which take less time to compile than all of -g.
configure_tests = $(configure) -DHREX_BUILD_TESTS=ON -DCMAKE_BUILD_TYPE=RelWithDebInfo \
	-DCMAKE_C_FLAGS_RELWITHDEBINFO='-O2 -g1'
pytest = python3 -m pytest -n $(TEST_JOBS) --dist loadfile --durations 10

test-programs:
	$(configure_tests) -B build-test -DHREX_SANITIZE=address,undefined
	cmake --build build-test -j $(JOBS)

test: test-programs
	ctest --test-dir build-test -j $(TEST_JOBS) --output-on-failure --no-tests=error
	HREX_BIN=$(CURDIR)/build-test/bin $(pytest)

test-threads:
	$(configure_tests) -B build-tsan -DHREX_SANITIZE=thread
	cmake --build build-tsan -j $(JOBS) --target hrex hrexd hrexd_rigged
	TSAN_OPTIONS='halt_on_error=1 suppressions=$(CURDIR)/tests/daemon/tsan.supp' HREX_BIN=$(CURDIR)/build-tsan/bin \
		$(pytest) tests/daemon -m 'not measures_resources'

bench: all
	HREX_BIN=$(CURDIR)/build/bin python3 bench/run.py

deb:
	$(configure) -B build-deb -DCMAKE_INSTALL_PREFIX=/usr -DCMAKE_SKIP_BUILD_RPATH=ON
	cmake --build build-deb -j $(JOBS)
	cd build-deb && rm -f *.deb && cpack
	mkdir -p dist && rm -f dist/*.deb && cp build-deb/*.deb dist

wheel:
	python3 deploy/manylinux_wheel.py

# This needs rattler-build, from conda-forge. It tests the package in a fresh environment, and leaves a channel.
conda:
	rattler-build build --recipe deploy/conda --channel conda-forge --output-dir build-conda

test-packages: deb wheel
	python3 -m pytest tests/packages

lint: test-programs
	@echo clang-format; clang-format --dry-run --Werror $(call tracked,'*.c' '*.h' '*.cpp' '*.cu' '*.cuh')
	ruff check
	ruff format --check
	mypy $(call tracked,'*.py' ':!tests')
	@echo clang-tidy; echo $(call tracked,'*.c') | xargs -n 1 -P $(JOBS) clang-tidy -p build-test --quiet

format:
	@clang-format -i $(call tracked,'*.c' '*.h' '*.cpp' '*.cu' '*.cuh')
	ruff check --fix --select I
	ruff format

options:
	$(configure) -B build
	cmake --build build --target write_run_options
	build/bin/write_run_options python >client/python/hrex/_run_options.py
	build/bin/write_run_options markdown >docs/run-options.md

clean:
	rm -rf build build-test build-tsan build-deb build-wheel build-manylinux build-conda dist
