# The static binary, and the image that holds nothing else.

IMAGE ?= localhost/rollcall:$(VERSION)
IMAGE_ARCHIVE := $(BUILD)/rollcall-image.tar
STATIC_PACKAGES := $(filter-out libmicrohttpd-dev,$(BUILD_PACKAGES)) dpkg-dev ca-certificates
PLAIN_MICROHTTPD := $(abspath $(TOOLS))/libmicrohttpd
# Packed relocations save about 200 KiB resident. A glibc without DT_RELR cannot apply them.
STATIC_LDFLAGS = -static-pie -s -Wl,--gc-sections \
	$(shell grep -qs DT_RELR /usr/include/elf.h && echo -Wl,-z,pack-relative-relocs)

.PHONY: static setup-static image

static: setup-static ## Install what is missing, and build build/static/rollcall, which needs no library
	@PKG_CONFIG_PATH=$(PLAIN_MICROHTTPD)/lib/pkgconfig \
		$(SUBMAKE) BUILD=$(BUILD)/static CFLAGS=-O2 LDFLAGS="$(STATIC_LDFLAGS)" all

setup-static:
	@.make/need $(STATIC_PACKAGES)
	@[ -f $(PLAIN_MICROHTTPD)/version ] || docker/libmicrohttpd.sh $(PLAIN_MICROHTTPD)

image: ## Build the container image without a registry, in build/rollcall-image.tar (needs root on Debian)
	@TOOLS=$(abspath $(TOOLS)) docker/build.sh $(IMAGE) $(IMAGE_ARCHIVE) \
		--build-arg VERSION=$(VERSION) --build-arg REVISION=$$(git rev-parse HEAD 2>/dev/null)
