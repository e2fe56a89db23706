import pytest

from lejepa._kernels import backends


@pytest.fixture(autouse=True)
def kernels_must_work(monkeypatch):
    """With a fallback, a broken kernel would pass these tests. Child processes inherit this."""
    monkeypatch.setenv("LEJEPA_BACKEND", "fast")
    monkeypatch.setattr(backends, "_chosen", None)
    monkeypatch.setattr(backends, "_failed", set())
