"""The index stays in step with the store, and within the scope, however the store changes."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from django.db import transaction

from recall.models import Observation, Session
from recall.search import search
from recall.search.backends import catalogue, mirror
from recall.store import capture, index
from recall.store.scope import Scope
from tests.console import chat

LATER = chat(session="later")


def found(api, query, where=LATER):
    return [row["id"] for row in api.search(query, where)]


def fill(like, texts):
    """Store many messages in the session of an earlier one."""
    session = Session.objects.get(observations=like)
    drafts = [capture.draft(session, person="", key=Observation.unique_key(), type="prompt", content=t) for t in texts]
    capture.store(drafts)
    return [draft.pk for draft in drafts]


def test_a_rolled_back_message_leaves_nothing_for_the_one_that_takes_its_id(api):
    api.tell("The cellar floods in spring")
    with transaction.atomic():
        lost = api.tell("The walrus is called Olaf", chat("tom"))
        assert found(api, "walrus", chat("tom")) == [lost]
        transaction.set_rollback(True)
    kept = api.tell("The kettle needs descaling", chat(session="s2"))
    assert (found(api, "kettle"), found(api, "walrus")) == ([kept], [])


def test_edits_muting_and_deletion_take_effect_at_once(api):
    memory = Observation.objects.get(pk=api.tell("The kettle needs descaling"))
    assert found(api, "kettle") == [memory.pk]
    capture.revise(memory, content="The toaster needs a fuse")
    assert (found(api, "kettle"), found(api, "toaster")) == ([], [memory.pk])
    capture.revise(memory, muted=True)
    assert found(api, "toaster") == []
    capture.revise(memory, muted=False)
    assert found(api, "toaster") == [memory.pk]
    memory.delete()
    assert found(api, "toaster") == []


def test_what_is_out_of_scope_takes_no_place_in_the_ranking(api):
    api.policy(remember_across="all_private")
    own = api.tell("We talked over the heron and much else besides, for most of a long evening")
    fill(api.tell("heron", chat("tom")), [f"heron {'x' * number}" for number in range(60)])
    assert own not in found(api, "heron")
    api.policy(denied_chat_ids=["tom"])
    assert found(api, "heron") == [own]
    api.policy(denied_chat_ids=[], remember_across="same_person")
    assert found(api, "heron") == [own]


def test_a_small_scope_finds_its_own_among_many_others_that_hold_the_word(api):
    older = api.tell("A heron stood by the pond")
    fill(api.tell("heron", chat("tom")), [f"heron number {number}" for number in range(200)])
    assert found(api, "heron") == [older]
    newer = api.tell("The heron took two of the goldfish")
    assert sorted(found(api, "heron")) == [older, newer]


def test_a_name_is_a_speaker_only_where_that_person_speaks(api):
    api.tell("The roof leaks", chat("ana", sender_name="Rose"))
    api.tell("I planted a rose", chat("tom", sender_name="Tom"))
    for person, keywords in [("ana", ["roof"]), ("tom", ["rose", "roof"])] * 2:
        turn = api.turn("Rose and the roof?", chat(person, "s2"))
        assert api.record(turn)["detail"]["keywords"] == keywords


def test_a_neighbour_that_is_out_of_scope_lends_nothing(api):
    asked, answer = api.tell("Which composer do you play?", role="assistant"), api.tell("Mostly Satie.")
    agent = Observation.objects.get(pk=asked).agent_id

    def hits(**narrowed):
        scope = Scope(agent, all_private=True, **narrowed)
        return {
            hit.observation.pk for hit in search(scope, "composer", at=datetime.now(UTC), zone=ZoneInfo("UTC")).hits
        }

    assert hits() == {asked, answer}
    assert hits(without=frozenset([asked])) == set()
    assert hits(before_id=answer) == {asked}


@pytest.mark.sqlite_only
def test_a_large_scope_finds_old_messages_by_common_words_and_by_meaning(api, embed, monkeypatch):
    monkeypatch.setattr(mirror, "NEWEST", 5)
    monkeypatch.setattr(catalogue, "EXACT", 5)
    both, allergy = api.tell("The garden shed"), api.tell("I have a severe shellfish allergy")
    fill(
        api.tell("hello", chat(session="s2")), [f"{word} number {n}" for n in range(12) for word in ("garden", "shed")]
    )
    assert found(api, "garden shed")[0] == both
    embed()
    assert found(api, "Which seafood can I eat?")[0] == allergy


@pytest.mark.parametrize("large", [1, 1000])
def test_lists_are_narrowed_to_what_holds_every_word(api, monkeypatch, large):
    monkeypatch.setattr("recall.store.schema.sqlite.COMMON", large)
    short = api.tell("Red kites over the valley")
    long = api.tell("A kite. " + "Nothing more to add here. " * 40 + "It was red.")
    api.tell("A red door, and a kitchen")

    def holding(words):
        return set(index.containing(Observation.objects.all(), words).values_list("pk", flat=True))

    assert (holding("RED kite"), holding("over the"), holding('"*')) == ({short, long}, {short}, set())
