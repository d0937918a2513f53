# `make help` lists the targets. CC, CPPFLAGS, CFLAGS and LDFLAGS are honoured.

VERSION := 0.3.0
BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
JOBS ?= $(shell nproc 2>/dev/null || echo 2)

BUILD_PACKAGES := gcc libc6-dev pkg-config protobuf-c-compiler protobuf-compiler libprotobuf-dev \
	libmicrohttpd-dev libjansson-dev libprotobuf-c-dev libevent-dev libc-ares-dev libb2-dev \
	libmbedtls-dev libsqlite3-dev libyaml-dev zlib1g-dev
LIBRARIES := libmicrohttpd jansson libprotobuf-c libevent_extra libevent_core libcares sqlite3 yaml-0.1 zlib

SOURCES := $(wildcard src/*/*.c src/*/*/*.c)
PROTOS := $(patsubst api/%,%,$(wildcard api/*/*.proto api/*/*/*.proto)) google/protobuf/struct.proto
GENERATED := $(PROTOS:%.proto=$(BUILD)/gen/%.pb-c.c)
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o) $(GENERATED:.c=.o)
MAIN_OBJECT := $(BUILD)/src/cli/main.o
PRELOAD := $(BUILD)/preload.so
PRELOAD_SOURCES := $(wildcard src/evidence/observer/preload/*.c) src/evidence/observer/loading.c src/evidence/observer/program.c

WARNINGS := -Wall -Wextra -Wno-missing-field-initializers -Wshadow -Wconversion -Wformat=2 -Wstrict-prototypes \
	-Wmissing-prototypes -Wvla -Wundef
HARDENING := -fPIE -fstack-protector-strong -fstack-clash-protection \
	$(if $(filter-out -O0,$(filter -O%,$(CFLAGS))),-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
# Asked once, and quietly: before `make run` has installed the libraries there is no answer.
LIBRARY_CFLAGS := $(shell $(PKG_CONFIG) --cflags $(LIBRARIES) libb2 2>/dev/null)
PROJECT_FLAGS := -std=gnu11 -D_GNU_SOURCE -DROLLCALL_VERSION=\"$(VERSION)\" -Iinclude \
	-DROLLCALL_PRELOAD=\"$(PRELOAD)\" -isystem $(BUILD)/gen $(LIBRARY_CFLAGS)
COMPILE = $(CC) $(PROJECT_FLAGS) $(HARDENING) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP
LINK = $(CC) $(CFLAGS) $(if $(filter -static%,$(LDFLAGS)),,-pie) \
	-Wl,-z,relro,-z,now,-z,noexecstack,--as-needed $(LDFLAGS)
# libb2's shared library would load OpenMP, so its archive is preferred.
LIBB2 = $(firstword $(wildcard $(shell $(CC) -print-file-name=libb2.a)) -lb2)
LIBS = $(shell $(PKG_CONFIG) $(if $(filter -static%,$(LDFLAGS)),--static) --libs $(LIBRARIES)) \
	$(LIBB2) -lmbedtls -lmbedx509 -lmbedcrypto -pthread

SUBMAKE = $(MAKE) --no-print-directory $(if $(findstring jobserver,$(MAKEFLAGS)),,-j$(JOBS))

.DELETE_ON_ERROR:
.SECONDARY: $(GENERATED)
.PHONY: all run clean help FORCE

all: $(BUILD)/rollcall ## Build build/rollcall; installs nothing

run: ## Install what is missing, build, and serve on 127.0.0.1:7655 (flags go in ARGS)
	@.make/need $(BUILD_PACKAGES) curl
	@$(SUBMAKE) all
	$(BUILD)/rollcall serve $(ARGS)

clean: ## Remove everything that was built
	rm -rf $(BUILD)

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-12s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

$(BUILD)/rollcall: $(MAIN_OBJECT) $(BUILD)/librollcall.a
	$(LINK) -o $@ $^ $(LIBS)

$(BUILD)/librollcall.a: $(filter-out $(MAIN_OBJECT),$(OBJECTS))
	@rm -f $@
	@$(AR) rcs $@ $^

$(BUILD)/%.o: %.c $(BUILD)/flags $(GENERATED)
	@mkdir -p $(@D)
	@echo "  CC $<"
	@$(COMPILE) -c -o $@ $<

$(BUILD)/gen/%.o: $(BUILD)/gen/%.c $(BUILD)/flags $(GENERATED)
	@echo "  CC $<"
	@$(COMPILE) -c -o $@ $<

# This library is loaded into other people's programs, on any glibc. So it is not linked to libc,
# whose symbols would bring their versions, and it takes no sanitizer from CFLAGS.
$(PRELOAD): $(PRELOAD_SOURCES) $(BUILD)/flags include/base/embed.h include/evidence/observer/loading.h \
		$(wildcard src/evidence/observer/*.py src/evidence/observer/*.h src/evidence/observer/preload/*.h)
	@echo "  CC $@"
	@$(CC) $(PROJECT_FLAGS) $(WARNINGS) $(filter -W%,$(CFLAGS)) -O2 -s -shared -nostdlib -fPIC \
		-fvisibility=hidden -fstack-protector-strong -fstack-clash-protection -U_FORTIFY_SOURCE \
		-Wl,-z,relro,-z,now,-z,noexecstack,--no-as-needed -o $@ $(PRELOAD_SOURCES) -l:libdl.so.2

PROTO_PATH = -Iapi -I$(shell $(PKG_CONFIG) --variable=includedir protobuf)
$(BUILD)/gen/%.pb-c.c: $(wildcard api/*/*.proto api/*/*/*.proto) | $(BUILD)/flags
	@mkdir -p $(BUILD)/gen
	@echo "  PROTOC $*.proto"
	@protoc $(PROTO_PATH) --c_out=$(BUILD)/gen $*.proto

# The compiler does not list the files that the assembler embeds.
$(BUILD)/src/page/files.o: $(wildcard src/page/*)
$(BUILD)/src/evidence/observer/library.o: $(PRELOAD)
$(BUILD)/src/evidence/hardware/hardware_watch.o: src/evidence/hardware/monitor.py
$(BUILD)/src/evidence/setup/installed.o: src/evidence/setup/installed.py
$(BUILD)/src/routes/openapi.o: api/openapi.json
$(BUILD)/src/inject/sidecar.o: k8s/sidecar/sidecar.yaml

# Rewritten only when a flag changes, which then rebuilds everything.
$(BUILD)/flags: export FLAGS = $(COMPILE) $(LINK)
$(BUILD)/flags: FORCE
	@$(PKG_CONFIG) --print-errors --exists $(LIBRARIES) libb2 && command -v protoc >/dev/null || \
		{ echo "Run 'make run', or install (Debian's names): $(BUILD_PACKAGES)" >&2; exit 1; }
	@mkdir -p $(@D)
	@[ "$$(cat $@ 2>/dev/null)" = "$$FLAGS" ] || printf '%s\n' "$$FLAGS" >$@

include $(sort $(wildcard .make/*.mk))
-include $(OBJECTS:.o=.d)
