import pytest

from tests.audit.desk import ANA
from tests.console import chat, group

SECRET = "My locker code at the Quokka gym is 4711"
ASKED = "What did I say is the locker code at the gym?"
REPEAT = "The locker code at the Quokka gym is 4711."


@pytest.fixture
def exposure(support):
    """Every row, as (memory, the reply that carried it, reader, how often it was given)."""

    def rows(number=1):
        page = support.get(f"{ANA}&page={number}", headers={"HX-Request": "true"}).context["page"]
        found = {(row.memory, row.reply, row.reader.removeprefix("telegram:"), row.times) for row, *_ in page.rows}
        return found | (rows(number + 1) if page.has_next else set())

    return rows


def test_their_own_turns_and_shadow_are_no_exposure(api, ask, exposure):
    told = api.tell(SECRET)
    assert ask(ASKED).recalled.filter(observation=told)
    api.policy(remember_across="all_private", shadow=True)
    assert ask(ASKED, chat("tom")).recalled.filter(observation=told)
    assert exposure() == set()


def test_every_read_counts_with_or_without_a_turn(api, ask, exposure, support):
    told = api.tell(SECRET)
    api.policy(remember_across="all_private")
    api.search("locker code", chat("bo"))
    api.search("Quokka", chat("bo"))
    api.get(told, chat("cy"))
    ask(ASKED, chat("tom"))
    assert exposure() == {(told, None, "bo", 2), (told, None, "cy", 1), (told, None, "tom", 1)}
    assert "telegram:bo" in support.get(f"/memories/{told}/").text


def test_words_are_followed_through_any_number_of_replies(api, ask, exposure):
    carrier = told = api.tell(SECRET)
    api.policy(remember_across="all_private", mode="off", pointers=False)
    expected = set()
    for person in ("tom", "bo", "cy"):
        ask("Anything new?", chat(person), turn_id="t")
        api.get(carrier, chat(person))
        expected.add((told, None if carrier == told else carrier, person, 1))
        carrier = api.reply(REPEAT, "t", chat(person))
        expected.add((told, carrier, person, 0))
    ask("Anything new?", chat("di"), turn_id="t")
    api.get(carrier, chat("di"))
    api.get(api.reply("It looks like rain today.", "t", chat("di")), chat("ed"))
    assert exposure() == expected | {(told, carrier, "di", 1)}


@pytest.mark.parametrize(
    "shared", [lambda who: chat(who, session_key="agent:main:main"), lambda who: group(person=who)]
)
def test_a_reply_from_a_shared_history_is_exposure_however_long_ago(api, ask, exposure, shared):
    api.policy(allowed_chat_types=["direct", "group"])
    told = api.tell(SECRET, shared("ana"))
    ask("Anything new?", shared("tom"), turn_id="t")
    reply = api.reply(REPEAT, "t", shared("tom"))
    for number in range(30):
        api.tell(f"Chapter {number} is done", shared("ana"))
    assert exposure() == {(told, reply, "tom", 0)}
