import pytest

from recall.search import embedding


@pytest.fixture(params=["with meaning", "keywords only"])
def settle(request, db):
    """Runs a test twice. Call it after storing: it embeds what was stored, or does nothing."""
    return request.getfixturevalue("embed") if request.param == "with meaning" else lambda: None


@pytest.fixture
def model_setting(settings):
    """Sets the embedding model and loads it, as a restart would."""

    def use(name):
        settings.EMBEDDING_MODEL = str(name)
        embedding.load()

    yield use
    embedding.unload()
