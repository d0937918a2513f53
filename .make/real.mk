# Tests against real frameworks. Each setup-NAME only installs, so that CI can download ahead.

TORCH_PACKAGES := python=3.11 pytorch-cpu=2.13.0 numpy=2.4.6
RAY_PACKAGES := python=3.11 ray-default=2.54.0 pandas=3.0.6 pyarrow=23.0.0 pydantic=2.14.1 fsspec
REAL_PYTEST = env ROLLCALL_BINARY=$(SANITIZED)/rollcall $(PYTEST)
# The testbeds make namespaces.
AS_ROOT = $(if $(filter 0,$(shell id -u)),,sudo)

.PHONY: setup-torch setup-ray setup-slurm test-torch test-ray test-slurm

setup-torch:
	@.make/need $(PYTEST_PACKAGES)
	@.make/need-conda $(TOOLS)/torch $(TORCH_PACKAGES)

setup-ray:
	@.make/need $(PYTEST_PACKAGES) iproute2
	@.make/need-conda $(TOOLS)/ray $(RAY_PACKAGES)

setup-slurm:
	@.make/need $(PYTEST_PACKAGES) iproute2 munge slurm-client slurmctld slurmd

test-torch: setup-torch ## Train with two real torchrun nodes (needs micromamba)
	@$(MAKE) --no-print-directory sanitized
	TORCH_BIN=$(abspath $(TOOLS))/torch/bin $(REAL_PYTEST) tests/torch $(ARGS)

test-ray: setup-ray ## Follow a real Ray Train job (needs root and micromamba)
	@$(MAKE) --no-print-directory sanitized
	$(AS_ROOT) env RAY_BIN=$(abspath $(TOOLS))/ray/bin tests/testbed/ray-up.sh \
		$(REAL_PYTEST) tests/ray $(ARGS)

test-slurm: setup-slurm ## Run jobs on a real Slurm cluster in private namespaces (needs root)
	@$(MAKE) --no-print-directory sanitized
	$(AS_ROOT) tests/testbed/slurm-up.sh $(REAL_PYTEST) tests/slurm $(ARGS)
