import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from memoryconsole.pages.rollout import replay as replay_page
from policies.chats import Address
from policies.models import Agent
from recall.audit import reviews
from recall.models import Observation, Turn
from recall.rollout.replay import replay
from recall.store import capture
from recall.store.caller import identify
from recall.turn import flow, profile
from recall.turn.record import Message
from tests.console import chat, group
from tests.rollout.conftest import words

FACT = "We rejected Coolify because its backups kept failing"
QUESTION = "Why did we reject Coolify?"


def replayed(turn, **changes):
    agent = Agent.objects.get(name="main")
    (result,) = replay(agent, agent.policy.changed(**changes), [turn["id"]])
    return result


@pytest.fixture
def recalled(api):
    api.tell(FACT)
    turn = api.turn(QUESTION, chat(session="s2"))
    assert "backups" in turn["context"]
    return turn


def test_an_unchanged_policy_changes_nothing_whatever_was_stored_since(api, recalled):
    api.tell("We rejected Coolify because it costs too much")
    assert not replayed(recalled).differs


def test_a_memory_reads_as_it_did_before_an_edit(recalled):
    capture.revise(Observation.objects.get(content=FACT), content="We rejected Coolify because of its licence")
    context = replayed(recalled).new.rendered
    assert "backups" in context and "licence" not in context


def test_a_memory_is_found_by_the_words_that_it_had_then(recalled):
    capture.revise(Observation.objects.get(content=FACT), content="Lunch is at noon")
    assert "backups" in replayed(recalled).new.rendered


def test_a_follow_up_is_read_with_the_exchange_of_that_moment(api, monkeypatch):
    asked, answer = "I am comparing Coolify with other hosts", "Coolify is easy to set up."
    api.turn(asked, turn_id="t")
    reply = api.reply(answer, "t")
    turn = api.turn("Why did we reject it?")
    api.turn("Something else: my cat is ill")
    capture.revise(Observation.objects.get(pk=reply), by="olga", content="Edited since")
    exchanges, asker = [], flow.Asker
    monkeypatch.setattr(flow, "Asker", lambda *given: exchanges.append(given[1]) or asker(*given))
    replayed(turn)
    assert [{memory.content for memory in exchange} for exchange in exchanges] == [{asked, answer}]


@pytest.mark.parametrize("where", [chat(), group()])
def test_the_profile_is_that_of_who_spoke_as_it_stood(api, where):
    api.policy(allowed_chat_types=["direct", "group"])
    note = api.save("Call me Sam", where, pinned=True)
    turn = api.turn("Good morning", where)
    capture.revise(Observation.objects.get(pk=note), content="Call me Samantha")
    api.save("Answer in French", where, pinned=True)
    result = replayed(turn)
    assert [line.text for line in result.new.lines if line.lane == "profile"] == ["Call me Sam"]
    assert not result.differs and replayed(turn, profile=False).differs


def test_what_the_gateways_conversation_held_stays_out(api):
    profile.relabel(Observation.objects.get(pk=api.tell("Call me Sam.")), "Call me Sam.", "pinned")
    message = Message("Good morning", history_length=1, in_view="Call me Sam.")
    answered = flow.take_turn(identify(Address(**chat())), message)
    assert "Sam" not in answered.context and not replayed({"id": answered.turn.pk}).differs


def test_the_history_pause_and_origin_of_that_moment_hold(api):
    api.tell(FACT)
    in_history = api.turn(QUESTION)
    after_reset = api.turn(QUESTION, history_length=1)
    heartbeat = api.turn(QUESTION, chat(origin="heartbeat"))
    api.turn("/active-memory off")
    paused = api.turn(QUESTION)
    assert "backups" in replayed(after_reset).new.rendered
    api.turn("/active-memory on")
    assert "backups" not in replayed(in_history).new.rendered
    assert [replayed(turn).new.turn.reason for turn in (heartbeat, paused)] == ["not_interactive", "paused"]


def test_the_drafts_denylist_decides_which_chats_are_sources(api):
    api.tell(FACT, chat(session_key="agent:main:explicit:portal", chat_id="portal"))
    before = api.turn(QUESTION)
    assert "backups" in before["context"]
    assert "backups" not in replayed(before, denied_chat_ids=["portal"]).new.rendered
    api.policy(denied_chat_ids=["portal"])
    after = api.turn(QUESTION)
    assert "backups" not in after["context"]
    assert "backups" in replayed(after, denied_chat_ids=[]).new.rendered


def test_the_page_shows_shifts_and_both_contexts_in_steps_and_stores_nothing(desk, api, recalled, monkeypatch):
    monkeypatch.setattr(replay_page, "STEP_TURNS", 1)
    skipped = api.turn("hello", group("ops"))
    desk.edit(shadow=True, allowed_chat_types=["direct", "group"])
    with CaptureQueriesContext(connection) as queries:
        first, last = map(words, desk.replay())
    assert not [query for query in queries if query["sql"].startswith(("INSERT", "UPDATE", "DELETE"))]
    assert "Replayed 1 of 2 turns" in first and f"Turn {skipped['id']} in ops" in first
    assert "1 different 1 could not be run" in last and "Recalled Recalled, in shadow 1" in last
    assert last.count("<active_memory_plugin>") == 2


@pytest.mark.parametrize(
    ("verdict", "told"), [("helpful", "1 helpful recall lost"), ("privacy", "1 bad recall mended")]
)
def test_reviews_say_what_a_draft_would_lose_or_mend(desk, recalled, verdict, told):
    reviews.give(Turn.objects.get(pk=recalled["id"]), verdict, author="sam")
    desk.edit(remember_across="off")
    assert told in words(desk.replay()[-1])


def test_a_turn_that_is_skipped_either_way_is_counted_but_not_listed(desk, api):
    api.turn("hello", group("ops"))
    desk.post("/agents/main/lists/denied/", text="ops")
    shown = words(desk.replay()[-1])
    assert "1 different" in shown and "Skipped: the chat is denied 1" in shown and "in ops" not in shown


def test_a_replay_stops_when_its_draft_changes(desk, recalled):
    desk.edit(mode="off")
    stamp = desk.stamp()
    desk.edit(mode="always")
    assert "has changed" in words(desk.post("/agents/main/draft/replay/", stamp=stamp))
    desk.post("/agents/main/draft/replay/", 400, state="nonsense")
