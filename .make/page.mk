# The status page: its browser tests, its linters, and a job to look at.

PAGE := src/page
PAGE_LINT := .make/page-lint
PAGE_TOOLS := $(PAGE_LINT)/node_modules/.bin
PRETTIER := $(PAGE_TOOLS)/prettier --print-width 100 --log-level warn
BROWSER_PACKAGES := chromium chromium-driver python3-selenium procps

.PHONY: test-page lint-page format-page demo screenshot

test-page: ## Install what is missing, and test the status page and the demo in headless Chromium
	@.make/need $(PYTEST_PACKAGES) $(BROWSER_PACKAGES)
	@$(MAKE) --no-print-directory sanitized
	ROLLCALL_BINARY=$(SANITIZED)/rollcall $(PYTEST) -n 2 tests/page $(ARGS)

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

demo: ## Install what is missing, and run a job of four members on loopback, to see in the page
	@.make/need $(BUILD_PACKAGES) curl
	@$(SUBMAKE) all
	@tests/demo/demo.sh $(BUILD)/rollcall

screenshot: ## Make docs/status-page.png from the demo
	@.make/need $(PYTEST_PACKAGES) $(BROWSER_PACKAGES)
	@$(SUBMAKE) all
	ROLLCALL_BINARY=$(BUILD)/rollcall PYTHONPATH=tests $(PYTHON) -B tests/page/screenshot.py \
		docs/status-page.png
