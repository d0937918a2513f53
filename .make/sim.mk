# The seeded simulation of the roster's two state machines.

SEEDS ?= 3000
# In this story a new chief hears of a failure that a retry has since mended.
RARE_SEED := 24351
SIM_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/sim/*.c))

.PHONY: sim run-sim

sim: ## Simulate SEEDS jobs with faults, or tell the story of one SEED
	@.make/need $(BUILD_PACKAGES)
	@$(SUBMAKE) $(BUILD)/sim
	@$(BUILD)/sim $(if $(SEED),1 $(SEED),$(SEEDS))

run-sim: $(BUILD)/sim
	@$(BUILD)/sim $(SEEDS)
	@story=$$($(BUILD)/sim 1 $(RARE_SEED)) || { echo "$$story"; exit 1; }
	@COMPILE='$(COMPILE)' LINK='$(LINK)' LIBS='$(LIBS)' tests/sim/mutants.sh $(BUILD) $(SEEDS)

$(BUILD)/sim: $(SIM_OBJECTS) $(BUILD)/librollcall.a
	@$(LINK) -o $@ $^ $(LIBS)

-include $(SIM_OBJECTS:.o=.d)
