import pytest

from browser import Browser


@pytest.fixture(scope="session")
def browser():
    with Browser() as chromium:
        yield chromium


@pytest.fixture
def page(browser):
    browser.emulate()
    yield browser
    browser.execute_script("try { sessionStorage.clear() } catch {}")
    browser.get("about:blank")
    assert browser.complaints() == []
