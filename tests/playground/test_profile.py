"""The picture beside the chat, and what the built-in responder makes of the profile."""

import re

from memoryconsole.access.roles import Role
from policies.models import Chat
from tests.console import chat

ALLERGY = "I am allergic to peanuts."


def picture(tab, **setup):
    return tab.client.get("/playground/known/", setup)


def quoted(frame):
    return re.findall(r"<blockquote>.*?</blockquote>", frame)


def test_the_picture_grows_once_a_message_is_read_and_strikes_out_what_changed(visit, embed):
    zoe = visit()
    embed()
    zoe.say("I live in Porto.", person="Zoe")
    assert "data-learning" in picture(zoe, person="Zoe").text
    embed()
    assert "I live in Porto.</a>" in (shown := picture(zoe, person="Zoe").text) and "data-learning" not in shown
    zoe.say("I moved to Lisbon last week.", person="Zoe", session="two")
    embed()
    shown = picture(zoe, person="Zoe").text
    assert "I moved to Lisbon last week.</a>" in shown and "<s>I live in Porto.</s>" in shown


def test_the_picture_holds_only_what_that_chat_may_see(visit, embed, api):
    api.tell("I am allergic to shellfish.", chat("zoe", agent="demo"))
    first, second, support = visit(name="first"), visit(name="second"), visit(Role.SUPPORT)
    first.say(ALLERGY, person="Zoe")
    embed()
    assert ALLERGY in picture(first, person="Zoe").text
    for tab, setup in [(second, {}), (first, {"type": "group"}), (first, {"person": "Max"})]:
        assert "allergic" not in picture(tab, **{"person": "Zoe"} | setup).text
    assert "The chat is denied" in picture(first, type="group", chat_id="investors").text
    real = Chat.objects.get(realm="").pk
    assert "shellfish" in picture(support, chat=real).text
    assert picture(first, chat=real).status_code == 404


def test_the_responder_quotes_the_profile_once_in_a_session(visit, embed):
    zoe = visit()
    zoe.say(ALLERGY, person="Zoe")
    embed()
    first, second = (zoe.say(text, person="Zoe", session="two") for text in ("Good morning!", "Thanks!"))
    assert ALLERGY in quoted(first)[0]
    assert not quoted(second) and ALLERGY in second.partition("<details")[2]
    assert len(quoted(zoe.page())) == 1


def test_a_request_to_forget_is_confirmed_and_leaves_the_picture(visit, embed):
    zoe = visit()
    zoe.say(ALLERGY, person="Zoe")
    embed()
    assert "out of my memory" in zoe.say("Please forget that.", person="Zoe")
    assert "peanuts" not in picture(zoe, person="Zoe").text
    assert "peanuts" not in visit(Role.OPERATOR).client.get("/erasures/").text


def test_the_responder_leads_with_a_few_lines_and_has_none_in_shadow(visit, api):
    zoe, question = visit(), "What did I tell you about my bikes?"
    for colour in ("red", "green", "blue", "black", "white"):
        zoe.say(f"One of my bikes is {colour}, and its lock has the code {colour[::-1]}.", person="Zoe")
    assert 1 <= len(quoted(zoe.say(question, person="Zoe", session="two"))) <= 3
    api.policy("demo", shadow=True)
    frame = zoe.say(question, person="Zoe", session="three")
    assert "given no memories" in frame and not quoted(frame)
