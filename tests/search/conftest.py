import pytest


@pytest.fixture(params=["with meaning", "keywords only"])
def settle(request, db):
    """Runs a test twice. Call it after storing: it embeds what was stored, or does nothing."""
    return request.getfixturevalue("embed") if request.param == "with meaning" else lambda: None
