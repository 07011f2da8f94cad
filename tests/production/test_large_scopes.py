"""PostgreSQL reads a small scope whole and leaves a large one in the database. Both must find the same."""

from datetime import UTC, datetime

import pytest

from policies.chats import Address
from recall.search import embedding
from recall.store.caller import identify
from tests.console import chat, group

pytestmark = pytest.mark.postgres_only

TOPICS = ["piano lessons", "the dentist", "sourdough starter", "a ferry to Oslo", "the broken boiler", "tax returns"]


@pytest.mark.parametrize("scanned", [8000, 0], ids=["scanned", "by the graph"])
@pytest.mark.parametrize("across", ["same_person", "all_private"])
def test_a_large_scope_finds_what_a_small_one_does(api, embed, monkeypatch, across, scanned):
    from recall.search.backends import postgres, postgres_large

    api.policy(remember_across=across, allowed_chat_types=["direct", "group"])
    for day, topic in enumerate(TOPICS * 3, 1):
        for where in (chat(session=f"s{day % 4}"), chat("tom"), chat("denied"), group()):
            api.tell(f"Note {day} of {where['chat_id']} is about {topic}", where, at=f"2026-03-{day:02}T10:00:00Z")
    api.policy(denied_chat_ids=["denied"])
    embed()

    scope = identify(Address(**chat())).scope
    third = int(datetime(2026, 3, 3, tzinfo=UTC).timestamp())

    def answers(reader):
        def of(ids):
            return reader.facts(ids)["observation"].tolist()

        [boiler] = reader.postings(["boiler"])
        around = reader.neighbours(boiler.ids, 3)
        return {
            "words": (of(boiler.ids), boiler.total, reader.terms(boiler.ids)),
            "meaning": of(reader.nearest(embedding.embed(["Who repairs the heating?"])[0], 36))[:6],
            "dates": sorted(of(reader.between(third, third + 2 * 86_400, 10))),
            "neighbours": ((around < 0).tolist(), of(around[around >= 0])),
        }

    small = answers(postgres.read(scope))
    monkeypatch.setattr(postgres, "SMALL", 17)
    monkeypatch.setattr(postgres_large, "SCANNED", scanned)
    reader, visible = postgres.read(scope), set(scope.observations().values_list("pk", flat=True))
    [everything] = reader.postings(["note"])
    assert set(reader.facts(everything.ids)["observation"]) == visible and reader.size == len(visible)
    monkeypatch.setattr(postgres_large, "NEWEST", 4)
    common, rare = postgres.read(scope).postings(["note", "17"])
    assert set(rare.ids) < set(common.ids) < set(everything.ids) and max(common.ids) == max(everything.ids)
    monkeypatch.setattr(postgres_large, "NEWEST", 2000)
    assert answers(postgres.read(scope)) == small
    found = [each["id"] for each in api.search("broken boiler")]
    assert found[0] in small["words"][0] and set(found) <= visible
