# Tests and linters that need nothing but Debian's packages.

# Debian's Python packages belong to this interpreter, whichever one is first on PATH.
PYTHON ?= /usr/bin/python3
PYTEST = PYTHONDONTWRITEBYTECODE=1 $(PYTHON) -m pytest -q
# conda-forge environments for the tests against real frameworks are kept here.
TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/rollcall

PYTEST_PACKAGES := $(BUILD_PACKAGES) curl python3-pytest python3-pytest-xdist python3-protobuf \
	python3-jsonschema python3-yaml
TEST_PACKAGES := $(PYTEST_PACKAGES) libcmocka-dev slurm-client prometheus \
	python3-coverage python3-eventlet python3-gevent musl-tools
LINT_PACKAGES := $(BUILD_PACKAGES) libcmocka-dev clang-format clang-tidy flake8 mypy shellcheck

SANITIZED := $(BUILD)/asan
SANITIZE := -O1 -g -Werror -fno-omit-frame-pointer -fsanitize=address,undefined \
	-fno-sanitize-recover=all
UNIT_SOURCES := $(wildcard tests/unit/test_*.c)
UNIT_TESTS := $(UNIT_SOURCES:%.c=$(BUILD)/%)

C_FILES := $(shell find src include -name '*.[ch]') $(wildcard tests/*/*.[ch] tests/*/*/*.c)
SHELL_FILES := $(wildcard .ci/run .make/need* .make/*.sh docker/*.sh tests/*/*.sh)
# A third of the analyzer's usual budget for each function, to keep CI short.
TIDY_BUDGET := -Xclang -analyzer-config -Xclang max-nodes=75000
TIDY_STAMPS := $(patsubst %.c,$(BUILD)/tidy/%.ok,$(filter %.c,$(C_FILES)))

.PHONY: test test-memory test-threads sanitized unit-tests lint tidy format

test: ## Install what is missing, and run the unit, simulation and end-to-end tests under ASan and UBSan
	@.make/need $(TEST_PACKAGES)
	@$(SUBMAKE) BUILD=$(SANITIZED) CFLAGS="$(SANITIZE)" all unit-tests run-sim
	ROLLCALL_BINARY=$(SANITIZED)/rollcall $(PYTEST) -n 4 tests/e2e $(ARGS)

# A sanitizer's own memory would drown what these measure.
test-memory: static ## Check what large bodies cost in memory, on the static binary
	@.make/need $(PYTEST_PACKAGES)
	ROLLCALL_BINARY=$(BUILD)/static/rollcall $(PYTEST) -n 2 tests/e2e/test_body_cost.py $(ARGS)

# ThreadSanitizer cannot start where addresses are as random as newer kernels make them.
test-threads: ## Run the tests of the disk, imports and exports under ThreadSanitizer
	@.make/need $(PYTEST_PACKAGES)
	@$(SUBMAKE) BUILD=$(BUILD)/tsan CFLAGS="-O0 -g -fsanitize=thread" all
	ROLLCALL_BINARY=$(BUILD)/tsan/rollcall setarch --addr-no-randomize env $(PYTEST) -n 4 \
		tests/e2e/test_disk.py tests/e2e/test_transfers.py tests/e2e/test_storage.py $(ARGS)

sanitized:
	@$(SUBMAKE) BUILD=$(SANITIZED) CFLAGS="$(SANITIZE)" all

unit-tests: $(UNIT_TESTS)
	@set -e; for test in $^; do $(EMULATOR) $$test; done

$(UNIT_TESTS): %: %.o $(BUILD)/librollcall.a
	@$(or $(UNIT_LINK),$(LINK)) -o $@ $^ $(LIBS) $(shell $(PKG_CONFIG) --libs cmocka)

lint: ## Install what is missing, and run the compiler and every linter with warnings as errors
	@.make/need $(LINT_PACKAGES)
	.make/layers.sh
	clang-format --dry-run --Werror $(C_FILES)
	$(PYTHON) -m flake8 api/python src tests
	$(PYTHON) -m mypy --disallow-untyped-defs --cache-dir $(BUILD)/mypy src/evidence/observer \
		src/evidence/hardware src/evidence/setup
	$(PYTHON) -m mypy --config-file api/python/pyproject.toml --cache-dir $(BUILD)/mypy \
		api/python/rollcall api/python/hook api/python/wheel_backend.py
	shellcheck $(SHELL_FILES)
	@$(SUBMAKE) BUILD=$(BUILD)/lint CFLAGS="-O2 -Werror" all tidy

tidy: $(TIDY_STAMPS)

$(BUILD)/tidy/%.ok: %.c $(filter %.h,$(C_FILES)) .clang-tidy $(GENERATED)
	@echo "  TIDY $<"
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- $(PROJECT_FLAGS) $(WARNINGS) $(TIDY_BUDGET) 2>$@.log || \
		{ cat $@.log >&2; exit 1; }
	@touch $@

format: ## Format the C sources in place
	clang-format -i $(C_FILES)

-include $(UNIT_TESTS:=.d)
