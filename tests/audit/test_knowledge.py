import pytest

from memoryconsole.models import Activity
from recall.models import Observation
from recall.store.passages import sentence_key
from tests.audit.desk import ANA
from tests.console import chat, group

ADD = ANA.replace("/?", "/lines/?")
PLAIN = "The garage door sticks a little."


@pytest.fixture
def known(support):
    """What the person's page says is known, by the id of the chat that heads each place."""

    def read():
        places = support.get(ANA).context["places"]
        return {each.chat.chat_id: [line.text for some in each.known.values() for line in some] for each in places}

    return read


def chat_of(memory_id):
    return Observation.objects.get(pk=memory_id).session.chat_id


def test_an_added_line_stays_in_the_place_where_it_was_added(api, operator, support, known):
    api.policy(allowed_chat_types=["direct", "group"])
    private, public, toms = (chat_of(api.tell("hi", where)) for where in (chat(), group(), chat("tom")))
    assert support.post(ADD, {"chat": private, "text": "Deaf"}).status_code == 403
    for _ in range(2):
        operator.post(ADD, {"chat": private, "text": "Never phone her", "csrfmiddlewaretoken": "x"})
    operator.post(ADD, {"chat": public, "text": "She chairs the meetings"})
    assert operator.post(ADD, {"chat": toms, "text": "Not hers"}).status_code == 400

    assert known() == {"ana": ["Never phone her"], "ops": ["She chairs the meetings"]}
    assert api.search("phone", chat(session="s2")) and not api.search("phone", group())
    assert not api.search("phone", chat("tom"))
    assert Activity.objects.filter(action="Added a line").count() == 2


def test_a_refused_line_says_why_and_keeps_what_was_typed(api, operator):
    page = operator.post(ADD, {"chat": chat_of(api.tell("hi")), "text": "x" * 301})
    assert page.status_code == 400 and "at most 300 characters" in page.text and "x" * 301 in page.text


def test_a_sentence_that_was_edited_away_cannot_be_pinned(api, operator):
    pk = api.tell(PLAIN)
    operator.post(f"/memories/{pk}/edit/", {"content": "The garage door is fine."})
    page = operator.post(f"/memories/{pk}/label/", {"sentence": sentence_key(PLAIN), "label": "pinned"}, follow=True)
    assert "no longer holds that sentence" in page.text and Observation.objects.get(pk=pk).labels is None
