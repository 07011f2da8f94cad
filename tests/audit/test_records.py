"""What a turn's record and a read's keep."""

import random
from datetime import timedelta

import pytest
from django.db import OperationalError, connection
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from policies.agents import agent_named
from recall import erasure
from recall.audit import corrections
from recall.erasure import retention
from recall.models import Candidate, Detail, Lane, Observation, Outcome, Read, Recalled, Turn
from recall.search.results import Cut, Hit, Ranking
from recall.store import capture, compaction
from recall.store.caller import identify_key
from recall.turn import lookup
from recall.turn.lanes import triggers
from recall.turn.lines import Line
from recall.turn.record import Record
from tests.audit.traces import traced
from tests.console import chat

FACT = "Call me Sam. My locker at the quokkagym is by the sauna."
QUESTION = "What did I say about my locker by the sauna?"


def reloaded(answered):
    return Record.of(Turn.objects.get(pk=answered.turn.pk))


@pytest.fixture
def fact(api):
    return Observation.objects.get(pk=api.tell(FACT, chat(sender_name="Ana")))


def test_lines_are_spans_and_a_memory_with_two_is_listed_once(api, fact):
    lines = [
        Line(Lane.PROFILE, FACT[:12], fact),
        Line(Lane.SUMMARY, "A summary"),
        Line(Lane.POINTER, FACT[13:], fact, 13, 0.5, overtaken_by=99),
        Line(Lane.NOTICE, "A fixed note"),
    ]
    answered = traced(lines)
    assert reloaded(answered).lines == lines
    assert set(Recalled.objects.values_list("text", flat=True)) == {""}
    kept = api.record({"id": answered.turn.pk})
    assert kept["context"] == answered.context
    assert [(each["id"], each["lane"]) for each in kept["memories"]] == [(fact.pk, "profile")]


@pytest.mark.parametrize("edited_before", [False, True])
def test_the_text_outlasts_every_change_to_the_memory_and_the_policy(api, fact, edited_before):
    fact = capture.revise(fact, content="Hello. " + FACT) if edited_before else fact
    answered = traced([Line(Lane.POINTER, fact.content[5:], fact, 5)])
    capture.revise(fact, content="Something else")
    capture.revise(fact, content="A third text", speaker="Bo", at=fact.at - timedelta(days=9))
    api.policy(time_zone="Pacific/Kiritimati")
    assert reloaded(answered).rendered == answered.context


def test_a_memory_that_is_edited_while_the_turn_runs_shows_as_it_was_read(fact):
    capture.revise(fact, content="Something else")
    answered = traced([Line(Lane.POINTER, FACT, fact)])
    assert FACT in reloaded(answered).rendered


def test_the_text_outlasts_a_new_message_under_the_same_topic_key(api):
    first = Observation.objects.get(pk=api.save("The first", type="prompt", topic_key="k"))
    answered = traced([Line(Lane.POINTER, "The first", first)])
    api.save("The second", type="prompt", topic_key="k")
    assert reloaded(answered).rendered == answered.context


def test_the_reply_is_the_agents_last_whoever_edits_it(api):
    turn = api.turn("When is the fair?", turn_id="t")
    api.reply("On 2 March", "t")
    reply = Observation.objects.get(pk=api.reply("On 3 March", "t"))
    for text in ("On 13 March", "On 23 March"):
        corrections.correct(reply, by="olga", content=text)
    assert api.record(turn)["reply_text"] == "On 3 March"


@pytest.mark.parametrize(
    ("outcome", "lanes", "label"),
    [
        (Outcome.NO_INTENT, [], "Not about the past"),
        (Outcome.NO_INTENT, [Lane.PROFILE], "Profile only"),
        (Outcome.NONE, [Lane.POINTER], "1 related memory"),
        (Outcome.DEEP_OFF, [Lane.PROFILE, Lane.POINTER, Lane.POINTER], "Profile and 2 related memories"),
        (Outcome.UNAVAILABLE, [Lane.POINTER], "1 related memory; deep recall failed"),
        (Outcome.DEEP_HIT, [Lane.DEEP, Lane.POINTER], "Recalled"),
    ],
)
def test_the_label_says_what_the_model_got(fact, outcome, lanes, label):
    assert reloaded(traced([Line(lane, FACT, fact) for lane in lanes], outcome)).turn.label == label


_PARTS = st.integers(-300, 300).filter(bool).map(lambda part: part / 100)
_CANDIDATES = st.builds(
    Candidate,
    id=st.integers(1, 2**62),
    score=st.floats(0, 1),
    signals=st.dictionaries(st.sampled_from(["Meaning", "Keywords", "Age"]), _PARTS),
    cut=st.none() | st.sampled_from(Cut.values),
    overtaken_by=st.none() | st.integers(1, 9),
)


@given(st.builds(Detail, candidates=st.lists(_CANDIDATES), keywords=st.lists(st.text()), summary=st.none() | st.text()))
def test_a_detail_comes_back_as_it_was_packed(detail):
    assert Detail.unpack(detail.pack()) == detail


@pytest.mark.sqlite_only
def test_a_full_turns_record_is_small(api):
    dice, turns = random.Random(1), 150
    memories = [Observation.objects.get(pk=api.tell(f"{FACT} {number}")) for number in range(20)]

    def size():
        with connection.cursor() as cursor:
            cursor.execute("SELECT name FROM sqlite_master WHERE tbl_name IN ('recall_turn', 'recall_recalled')")
            names = {name for (name,) in cursor.fetchall()}
            cursor.execute("SELECT name, sum(pgsize) FROM dbstat GROUP BY name")
            return sum(size for name, size in cursor.fetchall() if name in names)

    before = size()
    for _ in range(turns):
        signals = [{f"Signal number {n}": dice.uniform(-1, 2) for n in range(8)} for _ in memories]
        hits = [Hit(memory, dice.random(), FACT, parts) for memory, parts in zip(memories, signals, strict=True)]
        traced([Line.of(Lane.POINTER, hit) for hit in hits[:12]], ranking=Ranking(hits, 0.3, QUESTION.split()))
    assert (size() - before) / turns < 1900


def test_a_search_is_on_the_record_of_the_running_turn_and_after_the_reply_on_its_own(api, fact):
    turn = api.turn("hello", chat(session="s2"), turn_id="t")
    [found] = api.search("quokkagym", chat(session="s2"))
    api.reply("Hi", "t", chat(session="s2"))
    api.get(fact.pk, chat(session="s2"))
    reads = fact.recalls.given().exclude(read=None)
    assert [(each.lane, each.turn_id, each.reader, each.words) for each in reads] == [
        ("searched", turn["id"], "telegram:ana", found["snippet"]),
        ("fetched", None, "telegram:ana", FACT),
    ]


def test_a_key_that_takes_no_turns_has_its_reads_recorded_until_they_expire(api):
    api.policy()
    key = identify_key("main", 7, "laptop")
    first, second = (capture.note(key, type="note", content=text) for text in ("Deploy on Fridays", "Use tabs"))
    lookup.timeline(key, first.pk, before=1, after=1)
    assert [(each.observation, each.lane, each.reader) for each in Recalled.objects.given()] == [
        (first, "fetched", "key#7"),
        (second, "listed", "key#7"),
    ]
    Read.objects.update(at=timezone.now() - timedelta(days=3))
    api.policy(audit_days=2)
    retention.expire(agent_named("main"))
    assert not Recalled.objects.exists()


def test_a_search_that_finds_nothing_or_may_not_look_leaves_no_record(api, fact):
    assert api.search("quokkagym", chat("tom")) == []
    api.policy(shadow=True)
    assert api.search("quokkagym") == []
    assert not Read.objects.exists()


def test_while_the_file_is_rewritten_a_search_answers_and_is_recorded_afterwards(api, fact):
    with compaction.running():
        assert api.search("quokkagym")
        assert not Read.objects.exists()
    assert fact.recalls.get().lane == "searched"


def test_on_a_full_disk_a_search_answers_and_is_recorded_once_there_is_room(api, fact):
    def full(execute, sql, *rest):
        if sql.startswith("INSERT"):
            raise OperationalError("database or disk is full")
        return execute(sql, *rest)

    with connection.execute_wrapper(full):
        assert api.search("quokkagym")
    erasure.resume()
    assert fact.recalls.get().lane == "searched"


def test_a_turn_reads_no_trigger_phrase_of_another_person(api, monkeypatch):
    for person in ("ana", "tom"):
        note = Observation.objects.get(pk=api.save("The door is blue", chat(person)))
        capture.revise(note, trusted=True, triggers=f"door of {person}")
    scored, score = [], triggers._phrase_score
    monkeypatch.setattr(triggers, "_phrase_score", lambda phrase, *rest: scored.append(phrase) or score(phrase, *rest))
    assert api.turn("the door of ana", chat(session="s2"))["outcome"] == "trigger_hit"
    assert scored == ["door of ana"]
