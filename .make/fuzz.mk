# One libFuzzer target for each parser. An input that once found a fault joins tests/fuzz/corpus.

FUZZ_SECONDS ?= 300
FUZZ_NAMES := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_TARGETS ?= $(FUZZ_NAMES)
FUZZERS := $(FUZZ_NAMES:%=$(BUILD)/fuzz_%)
REPLAYERS := $(FUZZ_NAMES:%=$(BUILD)/replay_%)
FUZZ_SUPPORT := $(BUILD)/tests/fuzz/fuzz.o $(BUILD)/librollcall.a

.PHONY: fuzz test-fuzz run-fuzzers replay-corpus

fuzz: ## Fuzz each parser (or those in FUZZ_TARGETS) for FUZZ_SECONDS under ASan and UBSan
	@.make/need $(BUILD_PACKAGES) clang libclang-rt-dev llvm
	@$(SUBMAKE) BUILD=$(BUILD)/fuzz CC=clang \
		CFLAGS="$(SANITIZE) -fsanitize=fuzzer-no-link" run-fuzzers

test-fuzz: ## Replay the fuzzers' corpus under ASan and UBSan
	@.make/need $(BUILD_PACKAGES)
	@$(SUBMAKE) BUILD=$(SANITIZED) CFLAGS="$(SANITIZE)" replay-corpus

# What a fuzzer learns stays in $(BUILD)/corpus for its next run.
run-fuzzers: $(FUZZ_TARGETS:%=$(BUILD)/fuzz_%) $(BUILD)/words
	@for name in $(FUZZ_TARGETS); do \
		mkdir -p $(BUILD)/corpus/$$name; \
		$(BUILD)/fuzz_$$name -max_total_time=$(FUZZ_SECONDS) -max_len=4096 -timeout=25 \
			-dict=$(BUILD)/words -artifact_prefix=$(BUILD)/$$name- \
			$(BUILD)/corpus/$$name tests/fuzz/corpus/$$name 2>$(BUILD)/$$name.log || \
			{ tail -n 60 $(BUILD)/$$name.log; exit 1; }; \
		echo "$$name: $$(tail -n 1 $(BUILD)/$$name.log)"; \
	done

replay-corpus: $(REPLAYERS)
	@set -e; for name in $(FUZZ_NAMES); do $(BUILD)/replay_$$name tests/fuzz/corpus/$$name/*; done

# The dictionary: every field, variable and label that the parsers spell out.
$(BUILD)/words: $(GENERATED) $(wildcard src/task/*.c src/task/launchers/*.c src/runs/*.c src/evidence/logs/*.c \
		src/inject/*.c)
	@grep -oh '"[A-Za-z][A-Za-z0-9_./-]\{1,60\}"' $^ | grep -v '__\|\.h"' | sort -u >$@

$(FUZZERS): $(BUILD)/fuzz_%: $(BUILD)/tests/fuzz/fuzz_%.o $(FUZZ_SUPPORT)
	@$(LINK) -fsanitize=fuzzer -o $@ $^ $(LIBS)

$(REPLAYERS): $(BUILD)/replay_%: $(BUILD)/tests/fuzz/fuzz_%.o $(BUILD)/tests/fuzz/replay.o \
		$(FUZZ_SUPPORT)
	@$(LINK) -o $@ $^ $(LIBS)

-include $(wildcard $(BUILD)/tests/fuzz/*.d)
