"""A reply inherits its turn's person and decision, so it need not name the sender."""

import pytest

from recall.models import Observation
from tests.console import chat, group

MAIN = "agent:main:main"


def unnamed(where):
    return where | {"sender_id": None}


def on_the_web(person):
    return {"agent": "main", "session_key": MAIN, "sender_id": person}


def replies():
    return dict(Observation.objects.filter(type="conversation").values_list("content", "person"))


@pytest.mark.parametrize(
    ("where", "person"),
    [
        (chat(session_key=MAIN, provider="slack", chat_id="D024", sender_id="U0ANA"), "slack:U0ANA"),
        (chat(session_key="agent:main:slack:direct:u0ana", provider="slack", sender_id="U0ANA"), "slack:U0ANA"),
        (chat(session_key=MAIN, provider="matrix", chat_id="!r:x.org", sender_id="@a:x.org"), "matrix:@a:x.org"),
        (on_the_web("ana") | {"session_key": "agent:main:explicit:s1"}, "webchat:ana"),
        (on_the_web(None), ""),
        (unnamed(chat()), "telegram:ana"),
        (group(), "telegram:ana"),
    ],
)
def test_a_reply_without_a_sender_goes_to_whoever_asked(api, where, person):
    api.policy(allowed_chat_types=["direct", "group"])
    turn = api.turn("Book a table", where, turn_id="t1")
    api.tell("By the window", where, message_id="m2")
    assert api.reply("For when?", "t1", unnamed(where)) == api.reply("For whom?", "t1", where)
    assert api.reply("Noted", "m2", unnamed(where))
    assert replies() == {"For whom?": person, "Noted": person}
    assert api.record(turn)["reply_text"] == "For whom?"


def test_on_the_main_key_the_chat_id_tells_equal_turn_ids_apart(api):
    ana, tom = (chat(name, session_key=MAIN, chat_id=f"dm-{name}") for name in ("ana", "tom"))
    api.turn("What is my salary?", ana, turn_id="1")
    assert api.reply("Yours is 48k", "1", unnamed(tom)) is None
    api.turn("What is my salary?", tom, turn_id="1")
    api.reply("Yours is 61k", "1", unnamed(ana))
    api.reply("Yours is 48k", "1", unnamed(tom))
    assert replies() == {"Yours is 61k": "telegram:ana", "Yours is 48k": "telegram:tom"}


@pytest.mark.parametrize("paused", [False, True])
def test_a_turn_id_that_two_people_used_in_one_chat_needs_the_sender(api, paused):
    if paused:
        api.turn("/active-memory off", on_the_web("tom"))
    for person in ("ana", "tom"):
        api.turn("What is my salary?", on_the_web(person), turn_id="1")
    api.turn("And my bonus?", on_the_web("ana"), turn_id="2")
    assert api.reply("Yours is 48k", "1", on_the_web(None)) is None
    api.reply("It is 2k", "2", on_the_web(None))
    assert replies() == {"It is 2k": "webchat:ana"}


def test_a_reply_without_a_sender_obeys_the_pause_of_whoever_asked(api):
    api.turn("I keep bees", on_the_web("ana"), turn_id="t1")
    api.turn("/active-memory off", on_the_web("ana"))
    assert api.reply("How many hives?", "t1", on_the_web(None)) is None
