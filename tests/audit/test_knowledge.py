import re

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


def test_the_page_opens_with_what_is_known_by_kind_with_each_group_apart(api, embed, support, known):
    api.policy(allowed_chat_types=["direct", "group"])
    old = api.tell("Always answer in French.", at="2026-01-01T00:00:00Z")
    told = api.tell("I'm allergic to peanuts. Can you suggest a cake?")
    api.tell("You can stop answering in French now.", chat(session="s2"))
    api.tell("I'm vegetarian.", group())
    api.tell("I'm allergic to shellfish.", group(person="tom"))
    embed()
    private, public = known().values()
    assert (
        "I'm allergic to peanuts." in private
        and "Always answer in French." not in private
        and public == ["I'm vegetarian."]
    )
    text = support.get(ANA).text.partition("Latest memories")[0]
    assert re.search(rf"Health, diet and access.*?allergic to peanuts.*?/memories/{told}/", text, re.DOTALL)
    assert re.search(rf"stop answering.*?Replaced.*?Always answer in French.*?/memories/{old}/", text, re.DOTALL)
    assert "<form" not in text.partition('class="card known"')[2].rpartition("</section>")[0]


@pytest.mark.parametrize(("text", "label"), [(PLAIN, "pinned"), ("I'm allergic to peanuts.", "removed")])
def test_a_pin_or_a_removal_changes_every_turn_until_it_is_undone(api, embed, operator, text, label):
    url = f"/memories/{api.tell(f'Thank you so much! {text}')}/label/?{ANA.partition('?')[2]}"

    def in_profile():
        embed()
        return (
            text
            in api.turn("Good morning", chat(session="s2"), dry_run=True)["context"].partition("</memory_profile>")[0]
        )

    before = in_profile()
    assert before == (label == "removed")
    for _ in range(2):
        page = operator.post(url, {"sentence": sentence_key(text), "label": label}, follow=True)
    assert in_profile() != before and ("Unpin" if label == "pinned" else "Put back") in page.text
    operator.post(url, {"sentence": sentence_key(text), "label": ""})
    assert in_profile() == before
    assert [text not in each.detail for each in Activity.objects.all()] == [True, True]


def test_an_added_line_reaches_their_turns_and_can_be_removed_and_put_back(api, embed, operator, known):
    line = "She is hard of hearing. Never suggest a phone call."
    operator.post(ADD, {"chat": chat_of(api.tell("hi")), "text": line})
    assert line in api.turn("Good morning", chat(session="s2"))["context"]
    note = Observation.objects.get(pinned=True).pk
    for label, lines in [("removed", []), ("", [line])]:
        operator.post(f"/memories/{note}/label/", {"sentence": sentence_key(line), "label": label})
        assert known() == {"ana": lines}
