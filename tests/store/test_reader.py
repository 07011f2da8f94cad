"""What each kind of reader tells the ranker of labels, people and terms."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from django.db import connection
from django.db.models import F

from policies.chats import Address
from recall.models import Passage
from recall.search import backlog, labels
from recall.search.backends import backend, catalogue
from recall.store import index
from recall.store.caller import identify
from recall.store.passages import Trait
from tests.console import chat, group

MARCH = datetime(2026, 3, 1, tzinfo=UTC)


@pytest.fixture(params=["small", "large"])
def read(request, monkeypatch):
    if request.param == "large":
        monkeypatch.setattr(catalogue, "EXACT", 0)
        monkeypatch.setattr(catalogue, "BLOCK", 4)
        monkeypatch.setattr(catalogue, "PAGE", 2)
        monkeypatch.setattr("recall.search.backends.sqlite.HELD", 2)
        if connection.vendor == "postgresql":
            monkeypatch.setattr("recall.search.backends.postgres.SMALL", 1)
    return lambda where: backend().read(identify(Address(**where)).scope)


def test_labelled_gives_the_newest_of_those_people_in_scope(api, embed, read, monkeypatch):
    monkeypatch.setattr(labels, "of", lambda vectors, texts, traits: np.array([int(t.split()[-1]) for t in texts]))
    api.policy(remember_across="all_private", allowed_chat_types=["direct", "group"])

    def tell(label, day, where=None):
        return api.tell(f"Kind {label}", where or chat(), at=(MARCH + timedelta(day)).isoformat())

    def labelled(mask, people, count):
        reader = read(chat())
        return reader.facts(reader.labelled(mask, people, count))["observation"].tolist()

    late, early, other_kind, toms, pinned = tell(1, 5), tell(3, 1), tell(4, 2), tell(1, 3, chat("tom")), tell(256, 0)
    for day in range(10, 20):
        tell(1, day, group(sender_id="ana"))
    Passage.objects.filter(observation=pinned).update(traits=F("traits") + Trait.PINNED)
    ana, tom = (index.person_code(identify(Address(**chat(name))).chat.person) for name in ("ana", "tom"))
    assert labelled(1, [ana], 9) == [pinned]
    embed()
    assert labelled(1, [ana], 9) == [late, early, pinned]
    assert labelled(1, [ana], 1) == [late]
    assert labelled(5, [ana, tom], 3) == [late, toms, other_kind]
    between = tell(2, 4)
    embed()
    Passage.objects.filter(observation=early).delete()
    assert labelled(3, [ana], 9) == [late, between, pinned]
    assert labelled(1, [ana], 9) == [late, pinned]
    assert labelled(1, [], 9) == []
    assert labelled(1, None, 2) == [late, toms]


def test_between_gives_the_newest_by_when_they_were_said(api, read):
    days = [5, 19, 2, 11, 17, 3, 13, 7, 1, 12, 18]
    told = {day: api.tell("A heron", at=(MARCH + timedelta(day)).isoformat()) for day in days}
    api.tell("A kite", chat("tom"), at=(MARCH + timedelta(15)).isoformat())
    reader = read(chat())
    for first, last, count in [(0, 30, 4), (3, 18, 3), (3, 7, 9), (20, 30, 2)]:
        found = reader.between(*(int((MARCH + timedelta(day)).timestamp()) for day in (first, last)), count)
        expected = [told[day] for day in sorted(days) if first <= day < last][-count:]
        assert reader.facts(found)["observation"].tolist() == expected


def test_a_passage_s_facts_terms_and_vector_are_those_stored(api, embed, read):
    for text in ("The heron", "Two goldfish", "A kettle", "Red kites", "The cellar", "Olaf"):
        api.tell(text)
    assert backlog.pending() == 6
    read(chat())
    embed()
    reader = read(chat())
    ids = reader.nearest(np.ones(reader.vectors(reader.sample(1)).shape[1], np.float32), 6)
    stored = [Passage.objects.get(observation=pk) for pk in reader.facts(ids)["observation"].tolist()]
    assert len(ids) > 0 and reader.terms(ids) == [each.terms for each in stored]
    assert reader.facts(ids)[["person", "label"]].tolist() == [(each.person, each.label) for each in stored]
    assert [bytes(row.astype(np.int8)) for row in reader.vectors(ids)] == [bytes(each.vector) for each in stored]
