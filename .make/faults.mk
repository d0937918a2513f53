# Faults injected into real frameworks, to score the diagnosis.

JAX_PACKAGES := python=3.11 jax=0.10.2 jaxlib=0.10.2=cpu*

.PHONY: jax-programs faults

jax-programs:
	@.make/need-conda $(TOOLS)/jax $(foreach package,$(JAX_PACKAGES),'$(package)')

faults: torch-programs jax-programs ## Score the diagnosis on real faults (needs micromamba; try ARGS=-h)
	@.make/need $(BUILD_PACKAGES) python3
	@$(SUBMAKE) all
	PYTHONPATH=tests ROLLCALL_BINARY=$(BUILD)/rollcall TORCH_BIN=$(abspath $(TOOLS))/torch/bin \
		JAX_BIN=$(abspath $(TOOLS))/jax/bin $(PYTHON) -B -m faults --out $(BUILD)/faults $(ARGS)
