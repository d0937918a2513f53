# Measurements, which CI leaves alone since they depend on the machine.

SOAK_SECONDS ?= 600
BENCH = PYTHONPATH=tests PYTHONDONTWRITEBYTECODE=1 ROLLCALL_BINARY=$(BUILD)/rollcall \
	ROLLCALL_STATIC=$(abspath $(BUILD)/static/rollcall) RAY_BIN=$(TOOLS)/ray/bin \
	TORCH_BIN=$(abspath $(TOOLS))/torch/bin $(PYTHON)

.PHONY: bench soak

bench: ## Measure rollcall beside nginx, and beside Ray once test-ray has installed it (sections go in ARGS)
	@.make/need $(PYTEST_PACKAGES) nginx-light wrk curl iproute2 procps
	@$(SUBMAKE) all
	@$(MAKE) --no-print-directory static
	@$(BENCH) tests/bench/bench.py $(ARGS)

soak: ## Check that ten minutes of mixed load leave memory and descriptors flat
	@.make/need $(PYTEST_PACKAGES)
	@$(SUBMAKE) all
	@$(BENCH) tests/bench/soak.py $(SOAK_SECONDS)
