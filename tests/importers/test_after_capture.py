"""A file that holds what a gateway has sent already."""

import pytest

from policies.models import Chat
from recall.transfer.importers.records import LeftOut
from tests.console import chat, group
from tests.importers import products, samples
from tests.importers.samples import answer, bare, said

SHARED_KEYS = [group(), chat(session_key="agent:main:main")]


def transcript(where, text="I keep bees"):
    common = {"agent": "main", "session_key": where["session_key"], "at": "2026-05-08T13:56:00Z"}
    return [common | {"id": "t1", "text": text}, common | {"id": "r1", "role": "assistant", "text": f"So: {text}"}]


def converse(api, where):
    api.policy(allowed_chat_types=["direct", "group"])
    api.turn("I keep bees", where, turn_id="t1")
    api.reply("So: I keep bees", "t1", where)


@pytest.mark.parametrize("where", SHARED_KEYS)
def test_a_file_without_senders_adds_no_copy_of_what_was_captured(load, api, where):
    converse(api, where)
    report = load(transcript(where))
    assert (report.messages, report.repeats) == (0, 2)
    assert load(transcript(where, "Somebody else under that id")).messages == 2


@pytest.mark.parametrize("where", SHARED_KEYS)
def test_a_file_without_senders_does_not_bring_back_an_erased_person(load, api, stored, where):
    converse(api, where)
    api.call("/erasures", {"agent": "main", "person": "telegram:ana"})
    assert load(transcript(where)).left_out == {LeftOut.ERASED: 2}
    assert stored() == []


def test_what_was_said_while_memory_was_off_stays_out_once_it_is_on_again(load, api, stored):
    api.turn("/active-memory off")
    converse(api, chat())
    api.turn("/active-memory on")
    assert load(transcript(chat())).left_out == {LeftOut.PAUSED: 2}
    assert api.tell("I keep bees", message_id="t1") is None
    assert stored() == []


def test_erasing_a_sender_with_capitals_reaches_what_a_file_gave_only_their_key_for(load, api, stored):
    where = chat("U0AB", sender_name="Ana")
    converse(api, where)
    load(transcript(where, "I keep goats"))
    api.call("/erasures", {"agent": "main", "person": "telegram:U0AB"})
    assert stored() == [] and not Chat.objects.exclude(person="")


@pytest.mark.parametrize("key", [{}, {"session_key": "agent:main:main"}])
def test_erasing_a_sender_spares_another_whose_id_differs_only_in_case(api, stored, key):
    api.tell("I keep bees", chat("AB", **key))
    api.tell("I keep goats", chat("ab", **key))
    api.call("/erasures", {"agent": "main", "person": "telegram:AB"})
    assert stored() == ["I keep goats"]


@pytest.mark.parametrize("command", ["off", "never"])
@pytest.mark.parametrize("person", ["", "telegram:ana"])
def test_a_pause_holds_for_messages_that_the_console_never_heard(load, api, stored, command, person):
    where = chat(session_key="agent:main:main")
    api.turn(f"/active-memory {command}", where, at="2026-05-08T10:00:00Z")
    api.turn("/active-memory on", where, at="2026-05-08T12:00:00Z")
    lines = [bare(f"At {hour}", at=f"2026-05-08T{hour}:00:00Z") for hour in ("09", "11", "13")]
    assert load(lines, person=person).left_out == {LeftOut.PAUSED: 1}
    assert stored() == ["At 09", "At 13"]


def test_a_pause_holds_in_a_file_that_does_not_name_its_session(load, api, stored):
    where = chat("777", session_key="agent:main:main")
    api.turn("/active-memory off", where, at="2026-05-08T10:00:00Z")
    api.turn("/active-memory on", where, at="2026-05-08T12:00:00Z")
    rows = [products.telegram_row(f"At {hour}", 777, date_unixtime=f"2026-05-08T{hour}:00Z") for hour in (11, 13)]
    load([products.telegram_chat("bot_chat", 900, rows)], agent="main")
    assert stored() == ["At 13"]


def test_a_pause_that_only_the_transcript_shows_holds(load, stored):
    texts = ["/active-memory off", "Off the record", "/active-memory on", "On the record"]
    turns = [each for n, text in enumerate(texts) for each in (said(text, "ana"), answer(f"Re: {text}", f"r{n}"))]
    other = [said("Tom goes on", "tom")]
    load(samples.transcript("m", samples.entries(turns[:4] + other + turns[4:], "m")), session_key="agent:main:main")
    assert [text for text in stored() if "active-memory" not in text] == [
        "Tom goes on",
        "On the record",
        "Re: On the record",
    ]


def test_a_telegram_export_adds_no_copy_of_what_a_gateway_sent_under_another_id(load, api, stored):
    where = chat("777", session_key="agent:main:main")
    api.turn("I keep bees", where, turn_id="run-1", at="2026-05-08T10:00:02Z")
    rows = [products.telegram_row("I keep bees", 777, date_unixtime=f"2026-05-0{day}T10:00Z") for day in (7, 8)]
    report = load([products.telegram_chat("bot_chat", 900, rows)], agent="main")
    assert (report.messages, report.repeats) == (1, 1)
