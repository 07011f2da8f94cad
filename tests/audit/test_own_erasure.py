"""What people may forget without an operator."""

import pytest

from policies import people
from policies.agents import agent_named
from policies.chats import Address
from recall import erasure
from recall.audit import corrections
from recall.erasure import own
from recall.models import Erasure, ErasureMark, Observation
from recall.store import capture
from recall.store.caller import identify
from tests.audit.traces import in_tables
from tests.console import chat, group


def asker(where=None, **options):
    return identify(Address(**where or chat()), **options)


def contents(**wanted):
    return set(Observation.objects.filter(**wanted).values_list("content", flat=True))


@pytest.fixture
def told(api):
    api.policy(allowed_chat_types=["direct", "group"])
    people.link(agent_named("main"), "telegram:ana", "slack:ana")
    places = {
        "direct": chat(),
        "linked": chat(provider="slack", session_key="agent:main:slack:direct:ana"),
        "group": group(),
        "other group": group("sales"),
        "tom": chat("tom"),
        "tom in group": group(person="tom"),
        "other agent": chat(agent="shop"),
    }
    ids = {name: api.tell(name, where) for name, where in places.items()}
    return ids | {"shared": capture.shared_note(agent_named("main"), type="note", content="shared").pk}


@pytest.mark.parametrize(("where", "theirs"), [(chat(session="s2"), {"direct", "linked"}), (group(), {"group"})])
def test_an_id_reaches_only_the_askers_own_memories_of_that_place(told, where, theirs):
    assert {name for name, pk in told.items() if own.erase(asker(where), pk, by="the person")} == theirs
    assert contents() == told.keys() - theirs


@pytest.mark.parametrize(
    ("where", "theirs"), [(chat(), {"direct", "linked", "group", "other group"}), (group(), {"group"})]
)
def test_all_is_everything_of_theirs_but_in_a_group_only_that_groups(told, where, theirs):
    assert own.erase(asker(where), by="the person") == len(theirs)
    assert contents() == told.keys() - theirs


def test_somebody_without_an_id_erases_just_their_session(api):
    first, second = ({"agent": "main", "session_key": f"agent:main:explicit:{name}"} for name in "ab")
    api.policy(allowed_chat_types=["explicit"])
    api.tell("first", first), api.tell("second", second)
    assert own.erase(asker(first), by="the person") == 1
    assert own.erase(asker(first | {"session_key": "agent:main:explicit:new"}), by="the person") == 0
    assert contents() == {"second"}


def test_the_playground_forgets_only_itself_and_leaves_no_marks(api):
    api.tell("real")
    capture.message(asker(realm="user:1"), "pretend", "m1")
    assert own.erase(asker(realm="user:1"), by="the person") == 1
    assert contents() == {"real"} and not ErasureMark.objects.exists()


def test_pins_go_with_their_person_and_never_goes_on_holding(api, erase):
    api.save("Prefers the quokkagym", pinned=True)
    api.turn("/active-memory never")
    erase(person="telegram:ana")
    assert in_tables("quokkagym") == set()
    assert api.turn("Good morning", chat(session="new"))["reason"] == "paused"


def test_declining_brings_back_only_what_nothing_else_keeps_from_recall(api):
    once, twice, by_operator = (api.tell(text) for text in ("once", "twice", "by operator"))
    corrections.make_note(Observation.objects.get(pk=once), shared=False, type="note", content="a note of it")
    corrections.correct(Observation.objects.get(pk=by_operator), by="olga", muted=True)
    first, second = own.withhold(asker(), [once, twice, by_operator]), own.withhold(asker(), [twice])
    assert contents(muted=False) == set()
    erasure.decline(first, by="olga")
    assert contents(muted=True) == {"twice", "by operator"}
    erasure.decline(second, by="olga")
    assert contents(muted=True) == {"by operator"}


def test_a_request_stops_waiting_when_its_memories_have_gone_anyway(api, erase):
    secret = api.tell("a secret")
    row = own.withhold(asker(), [secret])
    erase(person="telegram:ana")
    assert Erasure.objects.get(pk=row.pk).state == "done"
    assert in_tables("telegram:ana") == set()
