# Faults injected into real frameworks, to score the diagnosis.

JAX_PACKAGES := python=3.11 jax=0.10.2 jaxlib=0.10.2=cpu*
LIGHTNING_PACKAGES = $(TORCH_PACKAGES) lightning=2.6.6
FAULTS_BINARY := rollcall

.PHONY: jax-programs lightning-programs faults faults-gpu record-faults

jax-programs:
	@.make/need-conda $(TOOLS)/jax $(foreach package,$(JAX_PACKAGES),'$(package)')

lightning-programs:
	@.make/need-conda $(TOOLS)/lightning $(LIGHTNING_PACKAGES)

faults: torch-programs jax-programs trainer-programs ## Score the diagnosis on real faults (needs micromamba; try ARGS=-h)
	@.make/need $(BUILD_PACKAGES) python3
	@$(SUBMAKE) all
	PYTHONPATH=tests ROLLCALL_BINARY=$(BUILD)/$(FAULTS_BINARY) \
		TORCH_BIN=$(abspath $(TOOLS))/torch/bin \
		JAX_BIN=$(abspath $(TOOLS))/jax/bin TRAINERS_BIN=$(abspath $(TOOLS))/trainers/bin \
		$(PYTHON) -B -m faults --out $(BUILD)/faults $(ARGS)
	$(if $(ARGS),,$(MAKE) --no-print-directory test-slurm ARGS="-k test_network")

# The machine may have no network and no compiler, so a static binary that was brought along is used.
faults-gpu: ## Score the diagnosis under NCCL on one GPU, with the python3 on PATH (try ARGS=-h)
	@[ -x $(BUILD)/static/rollcall ] || $(MAKE) --no-print-directory static
	PYTHONPATH=tests ROLLCALL_BINARY=$(BUILD)/static/rollcall \
		python3 -B -m faults.gpu --out $(BUILD)/faults-gpu $(ARGS)

record-faults: ## Record the evidence of one round of faults, which the unit tests replay
	@$(SUBMAKE) $(BUILD)/rollcall-recording
	rm -rf $(BUILD)/faults
	$(MAKE) faults FAULTS_BINARY=rollcall-recording ARGS="--runs 1 --keep"
	$(PYTHON) tests/faults/keep_evidence.py $(BUILD)/faults >tests/vectors/evidence.jsonl

$(BUILD)/rollcall-recording: $(MAIN_OBJECT) $(BUILD)/tests/faults/record.o $(BUILD)/librollcall.a
	$(LINK) -Wl,--wrap=diagnose -o $@ $^ $(LIBS)
