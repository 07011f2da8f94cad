import pytest

from tests.model_server import ModelServer


@pytest.fixture
def server():
    """A model server of this test's own, so that no breaker or learned quirk carries over."""
    with ModelServer() as running:
        yield running


@pytest.fixture
def model(server, settings):
    """The same, set as the console's model."""
    settings.MODEL_URL, settings.MODEL, settings.MODEL_KEY = server.url, "small", "sk-model-secret"
    return server
