"""On PostgreSQL, an agent with a large scope is mirrored in memory. The mirror holds what has been committed."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from django.db import connection, transaction

from policies.chats import Address
from recall.models import Observation, Passage
from recall.search.backends.catalogue import View
from recall.store import capture
from recall.store.caller import identify
from tests.console import chat

pytestmark = [pytest.mark.postgres_only, pytest.mark.django_db(transaction=True)]


@pytest.fixture
def read(monkeypatch):
    from recall.search.backends import postgres

    monkeypatch.setattr(postgres, "SMALL", 1)
    monkeypatch.setattr(postgres, "RETRY", 0)
    monkeypatch.setattr("recall.search.backends.postgres_mirror.UNSORTED", 3)

    def read():
        """A reader, once any mirroring that it set off has ended."""
        reader = postgres.read(identify(Address(**chat())).scope)
        for thread in threading.enumerate():
            if thread.name == "mirror":
                thread.join()
        return reader

    return read


def holding(reader, term):
    return sorted(reader.facts(reader.postings([term])[0].ids)["observation"].tolist())


def store(session, text):
    draft = capture.draft(session, person="", key=Observation.unique_key(), type="prompt", content=text)
    capture.store([draft])
    return draft.pk


def test_a_mirror_follows_every_change_and_keeps_to_the_scope(api, embed, read):
    api.policy(remember_across="all_private")
    told = [api.tell(f"A heron {doing}") for doing in ("fished", "flew", "stood")]
    toms = api.tell("A heron of my own", chat("tom"))
    assert not isinstance(read(), View)
    catalogue = read().catalogue
    assert holding(read(), "heron") == [*told, toms]

    told.append(api.tell("The heron is back"))
    api.policy(denied_chat_ids=["tom"])
    edited, muted, deleted = (Observation.objects.get(pk=pk) for pk in told[:3])
    capture.revise(edited, content="A kite")
    capture.revise(muted, muted=True)
    deleted.delete()
    assert (holding(read(), "heron"), holding(read(), "kite")) == (told[3:], told[:1])
    capture.revise(muted, muted=False)
    embed()
    reader = read()
    assert reader.catalogue is catalogue and holding(reader, "heron") == [told[1], told[3]]
    ids = reader.sample(9)
    stored = [Passage.objects.get(observation=pk) for pk in reader.facts(ids)["observation"].tolist()]
    assert len(stored) == 3 and reader.terms(ids) == [each.terms for each in stored]
    assert reader.facts(ids)["label"].tolist() == [each.label for each in stored]
    assert [bytes(row.astype(np.int8)) for row in reader.vectors(ids)] == [bytes(each.vector) for each in stored]


def test_what_commits_late_is_found_and_what_is_rolled_back_is_not(api, read):
    told = [api.tell("A heron fished"), api.tell("A heron flew")]
    session = Observation.objects.get(pk=told[0]).session
    read()
    written, may_commit = threading.Event(), threading.Event()

    def slowly():
        try:
            with transaction.atomic():
                pk = store(session, "A slow heron")
                written.set()
                may_commit.wait(60)
            return pk
        finally:
            connection.close()

    with ThreadPoolExecutor() as pool:
        slow = pool.submit(slowly)
        assert written.wait(60)
        quick = store(session, "A quick heron")
        before = holding(read(), "heron")
        may_commit.set()
    with transaction.atomic():
        lost = store(session, "A lost heron")
        assert lost in holding(read(), "heron")
        transaction.set_rollback(True)
    assert before == [*told, quick]
    assert isinstance(read(), View) and holding(read(), "heron") == [*told, slow.result(), quick]


def test_the_database_answers_while_a_mirror_is_far_behind_or_has_no_room(api, read, monkeypatch):
    monkeypatch.setattr("recall.search.backends.postgres_mirror.READ", 2)
    told = [api.tell("A heron fished"), api.tell("A heron flew")]
    read()
    for room, mirrored in [(5, True), (7, False)]:
        monkeypatch.setattr("recall.search.backends.postgres.ROOM", room)
        told += [api.tell(f"Heron number {number}") for number in range(3)]
        reader = read()
        assert not isinstance(reader, View) and holding(reader, "heron") == told
        assert isinstance(read(), View) == mirrored and holding(read(), "heron") == told
