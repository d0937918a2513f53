import pytest

from browser import Chromium, Firefox


@pytest.fixture(scope="session")
def chromium():
    with Chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def firefox():
    with Firefox() as browser:
        yield browser


def leave(browser):
    for window in browser.window_handles[1:]:
        browser.switch_to.window(window)
        browser.close()
    browser.switch_to.window(browser.window_handles[0])
    browser.execute_script("try { sessionStorage.clear() } catch {}")
    browser.get("about:blank")


@pytest.fixture
def page(chromium):
    chromium.emulate()
    yield chromium
    leave(chromium)
    assert chromium.complaints() == []


@pytest.fixture
def firefox_page(firefox):
    yield firefox
    leave(firefox)


# Firefox is slow to start, so one worker has all of its tests.
@pytest.fixture(params=[pytest.param("page", id="chromium"),
                        pytest.param("firefox_page", id="firefox",
                                     marks=pytest.mark.xdist_group("firefox"))])
def each_page(request):
    """For what browsers do in their own ways: focus, keys, pointers, the clipboard and tabs."""
    return request.getfixturevalue(request.param)
