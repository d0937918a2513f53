# Real frameworks form a group from our variables. Too slow and too large for CI.

MPICH_PACKAGES := mpich=5.0
TENSORFLOW_PACKAGES := python=3.11 tensorflow=2.19.1=cpu*

.PHONY: mpich-programs tensorflow-programs test-frameworks

mpich-programs:
	@.make/need-conda $(TOOLS)/mpich $(MPICH_PACKAGES)

tensorflow-programs:
	@.make/need-conda $(TOOLS)/tensorflow $(foreach package,$(TENSORFLOW_PACKAGES),'$(package)')

test-frameworks: torch-programs jax-programs lightning-programs mpich-programs tensorflow-programs
test-frameworks: ## Form groups in real PyTorch, JAX, Lightning and TensorFlow (needs micromamba)
	@.make/need $(MPI_PACKAGES) iproute2
	@$(MAKE) --no-print-directory sanitized
	TOOLS=$(abspath $(TOOLS)) $(REAL_PYTEST) tests/frameworks $(ARGS)
