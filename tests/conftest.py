import pytest

from harness import Sidecar, unseen_refusals


@pytest.fixture(autouse=True)
def no_unasked_refusal():
    """A set-up write that is refused would leave its test proving nothing."""
    unseen_refusals.clear()
    yield
    assert not unseen_refusals


@pytest.fixture
def start(tmp_path):
    """Starts sidecars, and checks at the end that each stops cleanly."""
    started = []

    def start_one(*flags, **options):
        sidecar = Sidecar(tmp_path / f"sidecar-{len(started)}.log", flags, **options)
        started.append(sidecar)
        return sidecar.await_listening()

    yield start_one
    try:
        for sidecar in reversed(started):
            sidecar.stop()
    finally:
        for sidecar in started:
            sidecar.kill()


@pytest.fixture
def sidecar(start):
    return start()
