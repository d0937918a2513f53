# The static binary, and the image and the wheel that hold it. ARCH=arm64 cross-builds each.

NATIVE_ARCH := $(if $(filter aarch64,$(shell uname -m)),arm64,amd64)
ARCH := $(NATIVE_ARCH)
IMAGE ?= localhost/rollcall:$(VERSION)
STATIC_PACKAGES := $(filter-out libmicrohttpd-dev,$(BUILD_PACKAGES)) dpkg-dev ca-certificates
STATIC_LDFLAGS = -static-pie -s -Wl,--gc-sections

ifeq ($(ARCH),$(NATIVE_ARCH))
STATIC := $(BUILD)/static
IMAGE_ARCHIVE := $(BUILD)/rollcall-image.tar
PLAIN_MICROHTTPD := $(abspath $(TOOLS))/libmicrohttpd
# Packed relocations save about 200 KiB resident. A glibc without DT_RELR cannot apply them.
STATIC_LDFLAGS += $(shell [ $(ARCH) = amd64 ] && grep -qs DT_RELR /usr/include/elf.h && \
	echo -Wl,-z,pack-relative-relocs)
else ifeq ($(ARCH),arm64)
TRIPLET := aarch64-linux-gnu
STATIC := $(BUILD)/arm64
IMAGE_ARCHIVE := $(BUILD)/rollcall-image-arm64.tar
SYSROOT := $(abspath $(TOOLS))/arm64
PLAIN_MICROHTTPD := $(SYSROOT)/libmicrohttpd
CROSS_LIBRARIES := $(filter-out libc6-dev libprotobuf-dev dpkg-dev,$(filter %-dev,$(STATIC_PACKAGES))) \
	libcmocka-dev libcmocka0
STATIC_PACKAGES += gcc-$(TRIPLET) libc6-dev-arm64-cross
STATIC_LDFLAGS += -L$(SYSROOT)/usr/lib/$(TRIPLET)
CROSS := CC=$(TRIPLET)-gcc AR=$(TRIPLET)-ar CPPFLAGS="-isystem $(SYSROOT)/usr/include"
else
$(error ARCH: expected $(NATIVE_ARCH) or arm64)
endif

# Tables for unwinding would take 150 KB of a binary that is stripped, and nothing in it unwinds.
STATIC_MAKE = PKG_CONFIG_PATH=$(PLAIN_MICROHTTPD)/lib/pkgconfig $(SUBMAKE) BUILD=$(STATIC) \
	CFLAGS="-O2 -fno-asynchronous-unwind-tables -fno-unwind-tables" \
	LDFLAGS="$(STATIC_LDFLAGS)" $(CROSS)

.PHONY: static setup-static stage image wheel

static: setup-static ## Install what is missing, and build build/static/rollcall, which needs no library
	@$(STATIC_MAKE) all

setup-static:
	@.make/need $(STATIC_PACKAGES)
	@[ -z "$(SYSROOT)" ] || [ -d $(SYSROOT)/usr ] || docker/sysroot.sh $(SYSROOT) $(ARCH) $(CROSS_LIBRARIES)
	@[ -f $(PLAIN_MICROHTTPD)/version ] || docker/libmicrohttpd.sh $(PLAIN_MICROHTTPD) $(TRIPLET)

# Fills STAGE with what the image and the wheel take.
stage: static
	@install -D -t $(STAGE) $(STATIC)/rollcall $(STATIC)/preload.so
	@docker/notices.sh $(STAGE)/licenses $(PLAIN_MICROHTTPD)

# buildah 1.28 does not set BUILDPLATFORM by itself, as Docker does.
image: ## Build the container image without a registry, in build/rollcall-image.tar (needs root on Debian)
	@TOOLS=$(abspath $(TOOLS)) docker/build.sh $(IMAGE) $(IMAGE_ARCHIVE) --platform linux/$(ARCH) \
		--build-arg BUILDPLATFORM=linux/$(NATIVE_ARCH) \
		--build-arg VERSION=$(VERSION) --build-arg REVISION=$$(git rev-parse HEAD 2>/dev/null)

wheel: ## Install what is missing, and build the wheel rollcall-sidecar in build/
	@.make/need python3
	@mkdir -p $(BUILD)
	@$(PYTHON) -B api/python/wheel_backend.py $(BUILD) $(ARCH)
