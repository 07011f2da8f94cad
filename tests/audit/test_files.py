"""Clearing the database's files of what was erased."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import pytest
from django.db import connection
from django.utils import timezone

from policies.agents import agent_named
from recall import erasure
from recall.erasure import files, reach, retention
from recall.erasure.subjects import subject_of
from recall.models import Erasure, Observation, Tally
from tests.audit.traces import in_files, in_tables
from tests.console import chat

pytestmark = pytest.mark.django_db(transaction=True)


def on_disk(word):
    return in_files(Path(connection.settings_dict["NAME"]).parent, word)


def rows(sql, *values):
    with connection.cursor() as cursor:
        cursor.execute(sql, values)
        return cursor.fetchall() if cursor.description else []


@pytest.fixture
def history(api):
    """Zelda's messages between Tom's, so that rows move between pages as hers are deleted."""
    for number in range(60):
        for who, word in [("zelda77", "zyquokka"), ("tom", "ordinary")]:
            api.tell(f"Day {number}: {word} " + "and so on " * (number % 23), chat(who))


@pytest.fixture
def clearings(monkeypatch):
    calls, clear = [], files._database().clear
    monkeypatch.setattr(files._database(), "clear", lambda: (calls.append(1), clear()))
    return calls


@pytest.mark.sqlite_only
def test_no_byte_is_left_and_no_write_is_lost_meanwhile(api, erase, history):
    assert on_disk("zyquokka")

    def write():
        written = []
        while not erasing.done():
            written.append(api.tell(f"meanwhile {len(written)}", chat("tom")))
            assert api.search("ordinary", chat("tom"))
        return written

    with ThreadPoolExecutor() as pool:
        erasing = pool.submit(erase, person="telegram:zelda77")
        written = write()
    assert erasing.result()["clear_at"] is None
    assert on_disk("zyquokka") == on_disk("zelda77") == set()
    assert Observation.objects.count() == 60 + len(written)
    assert rows("PRAGMA integrity_check") == [("ok",)]


@pytest.mark.postgres_only
@pytest.mark.parametrize("people", [["zelda77"], ["zelda77", "tom"]])
def test_the_word_index_and_the_planners_samples_forget_too(erase, history, people):
    def holders():
        sampled = rows("SELECT tablename FROM pg_stats s WHERE s::text ~ 'zyquokka|zelda77'")
        rows("CHECKPOINT")
        indexed = rows(
            """SELECT relname FROM pg_class JOIN pg_am ON pg_am.oid = relam WHERE amname = 'gin'
               AND position('zyquokka' IN pg_read_binary_file(pg_relation_filepath(pg_class.oid))) > 0"""
        )
        return bool(sampled), bool(indexed)

    rows("VACUUM ANALYZE")
    assert holders() == (True, True)
    agent = agent_named("main")
    for subject in (subject_of(agent, "person", f"telegram:{each}") for each in people):
        erasure.confirm(erasure.request(subject, by="olga"), reach.plan(subject, keep_replies=False), by="olga")
    erasure.resume()
    assert holders() == (False, False)


def test_erasures_that_come_together_share_one_clearing(api, clearings):
    for memory in [api.tell("One"), api.tell("Two")]:
        subject = subject_of(agent_named("main"), "memory", str(memory))
        erasure.confirm(erasure.request(subject, by="olga"), reach.plan(subject, keep_replies=False), by="olga")
    erasure.resume()
    assert clearings == [1] and set(Erasure.objects.values_list("state", flat=True)) == {"done"}


def test_a_large_store_loses_the_rows_at_once_and_is_cleared_at_its_quietest_hour(
    api, erase, signed_in, clearings, monkeypatch
):
    monkeypatch.setattr(files, "LARGE", 1)
    memory, now = api.tell("The zyquokka"), int(time.time() // 3600)
    for hour in range(now - 48, now):
        counts = {"turns": 1 if hour % 24 == (now + 7) % 24 else 50}
        Tally.objects.create(
            agent=agent_named("main"), hour=hour, after_turn=0, last_turn=0, counts=counts, memories={}
        )
    answer = erase(memory_id=memory)
    row = Erasure.objects.get()
    assert answer["clear_at"] and row.clear_at.timestamp() == (now + 7) * 3600
    assert in_tables("zyquokka") == set() and not clearings
    assert "will be cleared on" in signed_in().get(f"/erasures/{row.pk}/").text

    Erasure.objects.update(clear_at=timezone.now())
    erasure.resume()
    assert clearings and Erasure.objects.get().state == "done"


@pytest.mark.sqlite_only
def test_expired_words_leave_the_files_within_a_day(api):
    api.tell("The zywombat is mine", at="2020-01-01T00:00:00Z")
    api.policy(retention_days=30)
    retention.expire(agent_named("main"))
    assert Erasure.objects.get().clear_at <= timezone.now() + timedelta(days=1)
    Erasure.objects.update(clear_at=timezone.now())
    erasure.resume()
    assert on_disk("zywombat") == set()


def test_deletes_from_chats_cannot_keep_a_larger_store_rewriting_itself(api, clearings, monkeypatch):
    monkeypatch.setattr(files, "SMALL", 1)
    for text in ("One", "Two"):
        erasure.forget(Observation.objects.get(pk=api.save(text)), by="key laptop")
    erasure.resume()
    [due] = set(Erasure.objects.values_list("clear_at", flat=True))
    assert due <= timezone.now() + files.REST and not clearings and not Observation.objects.exists()


def test_a_clearing_that_fails_is_tried_again_after_a_rest(api, monkeypatch):
    monkeypatch.setattr(files._database(), "clear", lambda: json.loads("the disk is full"))
    with pytest.raises(ValueError, match="Expecting value"):
        erasure.forget(Observation.objects.get(pk=api.save("One")), by="key laptop")
    erasure.resume()
    assert Erasure.objects.get().state == "purging"
