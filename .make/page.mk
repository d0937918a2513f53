# The status page: its browser tests, its linters, and a job to look at.

PAGE := src/page
PAGE_LINT := tests/page/lint
PAGE_TOOLS := $(PAGE_LINT)/node_modules/.bin
PRETTIER := $(PAGE_TOOLS)/prettier --print-width 100 --log-level warn
BROWSER_PACKAGES := chromium chromium-driver firefox-esr python3-selenium procps

.PHONY: test-page lint-page format-page demo screenshot gecko-programs

# Ahead of the lanes of CI, both of which need the packages from npm.
setup-packages: $(PAGE_TOOLS)/tsc
setup-conda: gecko-programs

# Debian has no geckodriver.
gecko-programs:
	@.make/need-conda $(TOOLS)/gecko geckodriver

test-page: gecko-programs torch-programs $(PAGE_TOOLS)/tsc ## Test the status page and the demo in Chromium and Firefox (needs micromamba)
	@.make/need $(PYTEST_PACKAGES) $(BROWSER_PACKAGES)
	@$(MAKE) --no-print-directory sanitized
	PATH="$$PATH:$(abspath $(TOOLS))/gecko/bin" ROLLCALL_BINARY=$(SANITIZED)/rollcall \
		TORCH_BIN=$(abspath $(TOOLS))/torch/bin $(PYTEST) -n 2 --dist loadgroup tests/page $(ARGS)

lint: lint-page
lint-page: $(PAGE_TOOLS)/tsc ## Install what is missing, and run eslint, tsc and prettier on the page
	$(PAGE_TOOLS)/eslint --config $(PAGE_LINT)/eslint.config.mjs --max-warnings 0 $(PAGE)
	$(PAGE_TOOLS)/tsc --project $(PAGE_LINT)
	$(PRETTIER) --check $(PAGE)/*.js $(PAGE)/*.css

format-page: $(PAGE_TOOLS)/tsc ## Format the page's scripts and style sheets in place
	$(PRETTIER) --write $(PAGE)/*.js $(PAGE)/*.css

$(PAGE_TOOLS)/tsc: $(PAGE_LINT)/package-lock.json
	@command -v npm >/dev/null || .make/need npm
	cd $(PAGE_LINT) && npm ci --ignore-scripts --no-audit --no-fund --loglevel error
	@touch $@

demo: ## Install what is missing, and run a job of four ranks, one of which hangs, to see in the page
	@.make/need $(BUILD_PACKAGES) python3
	@$(SUBMAKE) all
	@tests/demo/demo.sh $(BUILD)/rollcall

screenshot: ## Make docs/status-page.png from the demo
	@.make/need $(PYTEST_PACKAGES) $(BROWSER_PACKAGES)
	@$(SUBMAKE) all
	ROLLCALL_BINARY=$(BUILD)/rollcall PYTHONPATH=tests $(PYTHON) -B tests/page/screenshot.py \
		docs/status-page.png
