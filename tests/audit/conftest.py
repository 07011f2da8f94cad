import pytest

from memoryconsole.access.roles import Role
from recall.models import Turn
from tests.audit.desk import FACT, QUESTION
from tests.console import chat


@pytest.fixture
def ask(api):
    """A turn in a new session, which gives its record."""
    count = iter(range(1000))

    def take(text, where=None, **fields):
        turn_id = fields.pop("turn_id", f"ask{next(count)}")
        return Turn.objects.get(pk=api.turn(text, where or chat(session=turn_id), turn_id=turn_id, **fields)["id"])

    return take


@pytest.fixture
def erase(api):
    return lambda **body: api.call("/erasures", {"agent": "main"} | body)


@pytest.fixture
def operator(signed_in):
    return signed_in(Role.OPERATOR)


@pytest.fixture
def support(signed_in):
    return signed_in(Role.SUPPORT)


@pytest.fixture
def hit(api, ask):
    """A turn that recalled FACT."""
    ask(FACT, chat(sender_name="Ana Lima"))
    return ask(QUESTION)
