"""PostgreSQL reads a small scope whole and leaves a large one in the database. Both must find the same."""

import pytest

from policies.chats import Address
from recall.store.caller import identify
from tests.console import chat, group

pytestmark = pytest.mark.postgres_only

TOPICS = ["piano lessons", "the dentist", "sourdough starter", "a ferry to Oslo", "the broken boiler", "tax returns"]
QUESTIONS = ["Who repairs the heating?", "ferry Oslo", "What did I say on 3 March 2026?", "boiler", "unheard"]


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

    def answers():
        return [[each["id"] for each in api.search(text, at="2026-04-01T00:00:00Z")] for text in QUESTIONS]

    small = answers()
    monkeypatch.setattr(postgres, "SMALL", 17)
    monkeypatch.setattr(postgres_large, "SCANNED", scanned)
    scope = identify(Address(**chat())).scope
    reader, visible = postgres.read(scope), set(scope.observations().values_list("pk", flat=True))
    [everything] = reader.postings(["note"])
    assert set(reader.facts(everything.ids)["observation"]) == visible and reader.size == len(visible)
    monkeypatch.setattr(postgres_large, "NEWEST", 4)
    common, rare = postgres.read(scope).postings(["note", "17"])
    assert set(rare.ids) < set(common.ids) < set(everything.ids) and max(common.ids) == max(everything.ids)
    monkeypatch.setattr(postgres_large, "NEWEST", 2000)
    for found, expected in zip(answers()[:4], small, strict=False):
        assert found and found[0] in expected[:3] and set(found) <= visible
