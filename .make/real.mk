# Tests against real frameworks.

TORCH_PACKAGES := python=3.11 pytorch-cpu=2.13.0 numpy=2.4.6
RAY_PACKAGES := python=3.11 ray-default=2.54.0 pandas=3.0.6 pyarrow=23.0.0 pydantic=2.14.1 fsspec
TRAINER_PACKAGES := $(TORCH_PACKAGES) lightning=2.6.6 transformers=5.17.0 accelerate=1.13.0 \
	submitit=1.5.4 hydra-core=1.3 loguru=0.7 rich typer
SLURM_PACKAGES := $(PYTEST_PACKAGES) iproute2 iptables munge slurm-client slurmctld slurmd
REAL_PYTEST = env ROLLCALL_BINARY=$(SANITIZED)/rollcall $(PYTEST)
# The testbeds make namespaces.
AS_ROOT = $(if $(filter 0,$(shell id -u)),,sudo)

MPI_PACKAGES := $(PYTEST_PACKAGES) openmpi-bin

.PHONY: torch-programs trainer-programs ray-programs test-mpi test-torch test-ray test-slurm test-trainers

torch-programs:
	@.make/need-conda $(TOOLS)/torch $(TORCH_PACKAGES)

ray-programs:
	@.make/need-conda $(TOOLS)/ray $(RAY_PACKAGES)

test-torch: torch-programs ## Train with two real torchrun nodes (needs micromamba)
	@.make/need $(PYTEST_PACKAGES)
	@$(MAKE) --no-print-directory sanitized
	TORCH_BIN=$(abspath $(TOOLS))/torch/bin $(REAL_PYTEST) tests/torch $(ARGS)

test-mpi: ## Run jobs under Open MPI's mpirun
	@.make/need $(MPI_PACKAGES)
	@$(MAKE) --no-print-directory sanitized
	$(REAL_PYTEST) tests/mpi $(ARGS)

test-ray: ray-programs ## Follow a real Ray Train job (needs root and micromamba)
	@.make/need $(PYTEST_PACKAGES) iproute2
	@$(MAKE) --no-print-directory sanitized
	$(AS_ROOT) env RAY_BIN=$(abspath $(TOOLS))/ray/bin tests/testbed/ray-up.sh \
		$(REAL_PYTEST) tests/ray $(ARGS)

test-slurm: torch-programs ## Run jobs on a real Slurm cluster in private namespaces (needs root and micromamba)
	@.make/need $(SLURM_PACKAGES)
	@$(MAKE) --no-print-directory sanitized
	$(AS_ROOT) env TORCH_BIN=$(abspath $(TOOLS))/torch/bin tests/testbed/slurm-up.sh \
		$(REAL_PYTEST) tests/slurm $(ARGS)

trainer-programs:
	@.make/need-conda $(TOOLS)/trainers $(TRAINER_PACKAGES)

test-trainers: trainer-programs ## Compare Transformers, Accelerate, Lightning and submitit on Slurm, alone and under run (needs root and micromamba)
	@.make/need $(SLURM_PACKAGES)
	@$(MAKE) --no-print-directory sanitized
	$(AS_ROOT) env TRAINERS_BIN=$(abspath $(TOOLS))/trainers/bin tests/testbed/slurm-up.sh \
		$(REAL_PYTEST) tests/trainers $(ARGS)
