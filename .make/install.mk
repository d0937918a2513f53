# Installing, the Debian package, and their checks in a clean root.

PREFIX ?= /usr/local
INSTALL ?= install
API_FILES := $(patsubst api/%,%,$(wildcard api/*.json api/*/*.proto api/*/*/*.proto \
	api/python/*.* api/python/hook/*.* api/python/rollcall/*.* api/python/rollcall/v1/*.*))
UNIT := lib/systemd/system/rollcall-collector.service
INSTALL_TEST_PACKAGES := python3-pip python3-venv git systemd
CLEAN_ROOT = ROLLCALL_BASE=$(abspath $(TOOLS))/base.tar

.PHONY: install uninstall deb clean-root test-deb test-wheel test-arm64 arm64-unit-tests test-fresh

$(BUILD)/rollcall.1: $(BUILD)/rollcall
	$< manual >$@

install: $(BUILD)/rollcall $(BUILD)/rollcall.1 ## Install the binary, man page, API files and systemd unit under PREFIX (and DESTDIR)
	$(INSTALL) -D -m 755 $(BUILD)/rollcall "$(DESTDIR)$(PREFIX)/bin/rollcall"
	$(INSTALL) -D -m 644 $(BUILD)/rollcall.1 "$(DESTDIR)$(PREFIX)/share/man/man1/rollcall.1"
	$(INSTALL) -d "$(DESTDIR)$(PREFIX)/lib/systemd/system"
	sed 's|@PREFIX@|$(PREFIX)|' docker/rollcall-collector.service | \
		$(INSTALL) -m 644 /dev/stdin "$(DESTDIR)$(PREFIX)/$(UNIT)"
	for file in $(API_FILES); do \
		$(INSTALL) -D -m 644 api/$$file "$(DESTDIR)$(PREFIX)/share/rollcall/$$file" || exit; \
	done

uninstall: ## Remove what install put there
	rm -f "$(DESTDIR)$(PREFIX)/bin/rollcall" "$(DESTDIR)$(PREFIX)/share/man/man1/rollcall.1" \
		"$(DESTDIR)$(PREFIX)/$(UNIT)"
	rm -rf "$(DESTDIR)$(PREFIX)/share/rollcall"

deb: ## Install what is missing, and build build/rollcall_VERSION_ARCH.deb
	@.make/need $(BUILD_PACKAGES) dpkg-dev
	@rm -rf $(BUILD)/deb
	@$(SUBMAKE) install PREFIX=/usr DESTDIR=$(BUILD)/deb/debian/rollcall
	@.make/deb.sh $(BUILD)/deb $(VERSION) $(BUILD)

clean-root:
	@.make/need mmdebstrap
	@docker/base.sh $(TOOLS)/base.tar

test-deb: deb clean-root ## Check make install, and that the .deb installs and serves in a clean Debian root (needs root)
	@.make/need $(PYTEST_PACKAGES) $(INSTALL_TEST_PACKAGES)
	$(CLEAN_ROOT) ROLLCALL_BINARY=$(BUILD)/rollcall $(PYTEST) tests/package/test_package.py $(ARGS)

test-wheel: wheel ## Install the wheel, and from a git URL, as an ordinary user, and diagnose a job with each (needs root)
	@.make/need $(PYTEST_PACKAGES) $(INSTALL_TEST_PACKAGES)
	PLAIN_MICROHTTPD=$(PLAIN_MICROHTTPD) $(PYTEST) tests/package/test_wheel.py $(ARGS)

test-arm64: ## Cross-build for arm64, and run the unit tests and a small job under qemu-user (needs root)
	@.make/need $(PYTEST_PACKAGES) qemu-user
	@$(SUBMAKE) ARCH=arm64 wheel arm64-unit-tests
	@$(MAKE) --no-print-directory ARCH=arm64 image
	$(PYTEST) tests/package/test_arm64.py $(ARGS)

# Debian has no static cmocka, so the tests are linked dynamically.
arm64-unit-tests: wheel
	@$(STATIC_MAKE) unit-tests UNIT_LINK="$(TRIPLET)-gcc -L$(SYSROOT)/usr/lib/$(TRIPLET)" \
		EMULATOR="qemu-aarch64 -L /usr/$(TRIPLET) -E LD_LIBRARY_PATH=$(SYSROOT)/usr/lib/$(TRIPLET)"

test-fresh: clean-root ## Clone HEAD into a clean Debian root with only git and make, and run make run and make test (needs root)
	$(CLEAN_ROOT) tests/package/fresh-clone.sh
