"""SQLite's writers take turns, whichever way they write."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest
from django.db import IntegrityError, connection, transaction

from memoryconsole.databases import sqlite
from memoryconsole.databases.fair_sqlite.base import _writers
from memoryconsole.models import Activity
from recall import capacity
from tests.console import wait_for

pytestmark = [pytest.mark.sqlite_only, pytest.mark.django_db(transaction=True)]


def as_a_call(work):
    with capacity.working(60), closing(connection):
        return work()


def test_a_transaction_and_a_lone_statement_wait_in_one_line():
    with ThreadPoolExecutor(2) as pool, transaction.atomic():
        for count, log in enumerate([Activity.log, transaction.atomic(Activity.log)], 1):
            pool.submit(as_a_call, lambda log=log: log("ana", "Wrote"))
            wait_for(lambda count=count: len(_writers._waiting) == count)
    assert Activity.objects.count() == 2


def test_reads_go_on_while_more_writers_wait_than_there_are_slots():
    with ThreadPoolExecutor(4) as pool, transaction.atomic():
        for _ in range(3):
            pool.submit(as_a_call, lambda: Activity.log("ana", "Wrote"))
        wait_for(lambda: len(_writers._waiting) == 3)
        assert pool.submit(as_a_call, Activity.objects.count).result() == 0
    assert Activity.objects.count() == 3


def test_a_write_that_fails_leaves_the_line():
    def fail():
        Activity.objects.create(actor=None)

    for attempt in (fail, transaction.atomic(fail)):
        with suppress(IntegrityError):
            attempt()
        assert _writers.enter(0)
        _writers.leave()


def test_no_other_process_can_commit_during_a_checkpoint(monkeypatch):
    file, refusals, connect = connection.settings_dict["NAME"], [], sqlite.connect

    def try_to_write(statement):
        with closing(sqlite3.connect(file, timeout=0)) as other, pytest.raises(sqlite3.OperationalError) as refusal:
            other.execute("BEGIN IMMEDIATE")
        refusals.append((statement, refusal.value.sqlite_errorname))

    def watched(file):
        copier = connect(file)
        copier.set_trace_callback(try_to_write)
        return copier

    Activity.log("ana", "Fed the axolotl")
    monkeypatch.setattr(sqlite, "connect", watched)
    sqlite.checkpoint()
    assert refusals == [("PRAGMA wal_checkpoint(PASSIVE)", "SQLITE_BUSY")]
    with closing(sqlite3.connect(f"file:{file}?immutable=1", uri=True)) as without_its_log:
        assert without_its_log.execute("SELECT action FROM memoryconsole_activity").fetchall() == [("Fed the axolotl",)]
