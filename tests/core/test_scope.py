import random
import re
from functools import partial

import pytest
from django.db import connection

from policies import people
from policies.agents import agent_named
from policies.chats import Address
from recall.models import Observation
from recall.search.backends import backend
from recall.store import capture
from recall.store.caller import identify
from tests.console import chat, group


def test_people_on_the_main_key_do_not_see_each_other(api):
    ines, tom = (chat(name, session_key="agent:main:main") for name in ("ines", "tom"))
    salary = api.tell("my salary is 61k", ines)
    assert api.turn("what is my salary?", tom, history_length=0, dry_run=True)["memories"] == []
    assert api.search("salary", tom) == [] and api.get(salary, tom) is None
    assert [hit["id"] for hit in api.search("salary", ines)] == [salary]


def test_agents_do_not_see_each_other(api):
    note = api.tell("the shed key is under the pot", chat(agent="home"))
    api.policy("shop", remember_across="all_private")
    assert api.search("shed key", chat(agent="shop")) == [] and api.get(note, chat(agent="shop")) is None


@pytest.mark.parametrize(
    "fields",
    [
        {"provider": "webchat"},
        {"provider": "webchat", "sender_id": "cli", "chat_id": "x"},
    ],
)
def test_sessions_without_a_sender_stand_alone(api, fields):
    first, second = ({"agent": "main", "session_key": f"agent:main:dashboard:{n}"} | fields for n in (1, 2))
    memory = api.tell("my salary is 61k", first)
    assert api.get(memory, first) and not api.get(memory, second)


def test_groups_with_one_id_on_two_channels_stay_apart_without_a_provider(api):
    api.policy(allowed_chat_types=["group"])
    first, second = ({"agent": "main", "session_key": f"agent:main:{name}:group:5"} for name in ("telegram", "discord"))
    assert api.get(api.tell("the plan", first), second) is None


@pytest.mark.parametrize("staging", [{"shadow": True}, {"shadow_chat_ids": ["ana"]}, {"rollout_percent": 0}])
def test_a_staged_chat_stores_and_is_shown_nothing(api, staging):
    api.policy(**staging)
    memory = api.tell("My dentist is Dr Okafor on Mill Lane", chat(session="old"))
    turn = api.turn("Who is my dentist?")
    assert (turn["context"], turn["memories"], api.search("dentist"), api.get(memory)) == ("", [], [], None)
    assert ("Okafor" in api.record(turn)["context"]) == ("rollout_percent" not in staging)
    api.policy(shadow=False, shadow_chat_ids=[], rollout_percent=100)
    assert api.get(memory)


def _somewhere(rng):
    """A chat, with what the rules need to know of it: (agent, session, listed id, person, group)."""
    agent, person = rng.choice(["main", "main", "main", "shop"]), rng.choice(["ana", "tom", "eve"])
    kind, n = rng.choice(["direct", "main", "explicit", "group", "topic"]), rng.randrange(2)
    if kind == "explicit":
        where = {"agent": agent, "session_key": f"agent:{agent}:explicit:e{n}"}
        return where, (agent, f"e{n}", f"e{n}", None, None)
    if kind in ("group", "topic"):
        chat_id = f"g{n}" + (":topic:1" if kind == "topic" else "")
        return group(chat_id, person, agent), (agent, chat_id, f"g{n}", None, f"g{n}")
    where = chat(person, f"s{n}", agent) | ({"session_key": f"agent:{agent}:main"} if kind == "main" else {})
    return where, (agent, (where["session_key"], person), person, person, None)


def _may_see(reader, writer, across, denied, linked):
    agent, session, listed, person, room = reader
    if listed in denied or writer[0] != agent or writer[2] in denied:
        return False
    if writer[1] in ("shared", session):
        return True
    if room or writer[4]:
        return room == writer[4]
    same_person = person and (person == writer[3] or (linked and {person, writer[3]} == {"ana", "tom"}))
    return across == "all_private" or (across == "same_person" and bool(same_person))


def _indexed(scope):
    """What the index itself gives. A search reads its hits through the scope again, which would hide a fault here."""
    if scope.agent_id is None:
        return set()
    reader = backend().read(scope)
    return set(reader.facts(reader.postings(["walrus"])[0].ids)["observation"].tolist())


@pytest.mark.parametrize("seed", range(4))
def test_every_read_gives_exactly_what_the_rules_allow(api, seed, monkeypatch):
    if seed % 2:  # Large scopes are read in another way.
        monkeypatch.setattr("recall.search.backends.catalogue.EXACT", 0)
        if connection.vendor == "postgresql":
            monkeypatch.setattr("recall.search.backends.postgres.SMALL", 1)
    rng, written, authors = random.Random(seed), {}, {}
    for agent in ("main", "shop"):
        api.policy(agent, allowed_chat_types=["direct", "group", "explicit"], mode="always")
        note = capture.shared_note(agent_named(agent), type="decision", content="The walrus budget is shared")
        written[note.pk] = (agent, "shared", None, None, None)
    for number in range(14):
        where, facts = _somewhere(rng)
        store = rng.choice([api.tell, partial(api.save, pinned=True)])
        pk = store(f"Our walrus budget is {number}00 euros", where)
        written[pk], authors[pk] = facts, where.get("sender_id")

    for _ in range(4):
        across, linked = rng.choice(["off", "same_person", "all_private"]), rng.random() < 0.5
        denied = rng.sample(["ana", "eve", "g0", "e1"], rng.randrange(3))
        for agent in ("main", "shop"):
            api.policy(agent, remember_across=across, denied_chat_ids=denied)
            people.unlink(agent_named(agent), "telegram:ana")
            if linked:
                people.link(agent_named(agent), "telegram:ana", "telegram:tom")
        for where, reader in (_somewhere(rng) for _ in range(3)):
            allowed = {pk for pk, writer in written.items() if _may_see(reader, writer, across, denied, linked)}
            turn = api.turn("What was the walrus budget?", where, dry_run=True, history_length=0)
            assert {hit["id"] for hit in api.search("walrus budget", where, limit=50)} == allowed
            assert {pk for pk in written if api.get(pk, where)} == allowed
            assert {memory["id"] for memory in turn["memories"]} <= allowed
            scope = identify(Address(**where)).scope
            assert {each.pk for each in Observation.objects.all() if scope.explain(each).admits} == allowed
            assert set(scope.observations().values_list("pk", flat=True)) == allowed == _indexed(scope)

            sender, shown = where.get("sender_id"), api.turn("/active-memory show", where, dry_run=True)["reply"]
            me = {"ana", "tom"} if linked and sender in ("ana", "tom") and not reader[4] else {sender}
            theirs = {pk for pk, author in authors.items() if author in me and (author or written[pk][1] == reader[1])}
            own = allowed & theirs
            assert {each["id"] for each in api.call("/memories/list", {"chat": where})["memories"]} == own
            assert {line["id"] for line in api.call("/profile", {"chat": where})["lines"]} <= own
            assert set(map(int, re.findall(r"#(\d+)", shown or ""))) <= own
            for pk in written.keys() - theirs:
                assert api.send("POST", "/api/v1/memories/forget", {"chat": where, "id": pk}).status_code == 404
