import pytest

from cluster import Namespace


@pytest.fixture
def namespace(tmp_path, request):
    """Is "restricted", unless the test's parameter names another level."""
    return Namespace(tmp_path, getattr(request, "param", "restricted"))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item):
    """Adds the pods' events and logs to a failure's report."""
    outcome = yield
    if outcome.excinfo and "namespace" in item.funcargs:
        item.add_report_section("call", "cluster", item.funcargs["namespace"].explain())
