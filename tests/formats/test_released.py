"""What each released format holds opens whole. The folders are never rewritten: a change needs a migration."""

import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from django.core.management import call_command

from tests import databases
from tests.console import Console, chat, group

RELEASED = sorted(Path(__file__).parent.glob("v[0-9]*"))


def within(old, new):
    """Whether `new` has all of `old`. A later release may add fields."""
    if isinstance(old, dict):
        return isinstance(new, dict) and all(within(value, new.get(name)) for name, value in old.items())
    return old == new


def assert_whole(console, released, *, upgraded=False):
    api = console.api
    now = [json.loads(line) for line in console.run("export").stdout.splitlines()]
    for line in (released / "export.jsonl").read_text().splitlines()[1:]:
        old = json.loads(line)
        if upgraded and old["kind"] == "policy" and old["values"]["max_memories"] == 5:
            old["values"]["max_memories"] = 12
            del old["at"]  # The upgrade made a version.
        assert any(within(old, each) for each in now), line
    assert "backups" in api.turn("Why did we reject Coolify?", chat(session="s3"))["context"]
    assert "Fly.io" in api.search("京都")[0]["snippet"]
    assert api.search("standup", group())[0]["snippet"] == "The standup moves to ten"
    assert api.turn("Book a flight")["outcome"] == "trigger_hit"
    assert api.turn("Hello", chat("tom"))["reason"] == "paused"
    assert api.turn("Hello", group("hr"))["reason"] == "chat_denied"
    assert api.tell("My salary is 61k", chat("eve"), message_id="salary") is None


def unpacked(released, tmp_path):
    store = tmp_path / "data" / "memory.sqlite3"
    store.parent.mkdir()
    store.write_bytes(gzip.decompress((released / "memory.sqlite3.gz").read_bytes()))
    return store


def rows(store, sql):
    with closing(sqlite3.connect(store)) as db, db:
        return db.execute(sql).fetchall()


@pytest.mark.parametrize("released", RELEASED, ids=lambda folder: folder.name)
def test_a_released_store_opens_whole(released, tmp_path):
    console = Console(unpacked(released, tmp_path).parent)
    if databases.POSTGRES_URL:
        console.run("move")
    with console:
        assert_whole(console, released, upgraded=True)
        record = console.api.record({"id": 2})
        assert (record["text"], record["outcome"]) == ("Why did we reject Coolify?", "deep_hit")
        assert "backups" in record["context"]
        for path in released.glob("contexts.json"):  # Since version 2, a context is rendered from its lines.
            given = json.loads(path.read_text())
            assert {pk: console.api.record({"id": pk})["context"] for pk in given} == given


@pytest.mark.parametrize("released", RELEASED, ids=lambda folder: folder.name)
def test_a_released_export_imports_whole(released, tmp_path):
    console = Console(tmp_path / "data")
    console.run("import", released / "export.jsonl", "--no-embed")
    with console:
        assert_whole(console, released)


def test_the_first_format_keeps_its_turns_exact_text_until_that_is_erased(tmp_path):
    store = unpacked(RELEASED[0], tmp_path)
    given = dict(rows(store, "SELECT id, context FROM recall_turn"))
    console = Console(tmp_path / "restored")
    console.run("restore", store)
    with console:
        api = console.api
        assert {pk: api.record({"id": pk})["context"] for pk in given} == given and "backups" in given[2]
        console.settle()
        assert "backups" in api.turn("Which hosting tool did we turn down?", chat(session="s3"))["context"]
        api.call("/erasures", {"agent": "main", "memory_id": 1})
        assert "backups kept" not in json.dumps([api.record({"id": pk}) for pk in given])


@pytest.mark.sqlite_only
def test_the_first_formats_rows_are_mended(tmp_path):
    store = unpacked(RELEASED[0], tmp_path)
    rows(store, "UPDATE recall_observation SET title = 'Trips: air: Always pick an…' WHERE content LIKE 'Always%'")
    rows(store, "UPDATE recall_observation SET speaker = 'Ána', at = '2999-01-01' WHERE content LIKE '%standup%'")
    Console(store.parent).run("export")

    assert rows(store, "SELECT title FROM recall_observation WHERE content LIKE 'Always%'") == [("Trips: air",)]
    assert rows(store, "SELECT at = stored_at FROM recall_observation WHERE speaker = 'Ána'") == [(1,)]
    names = "SELECT person, folded, last_seen < '2999-01-01' FROM recall_alias WHERE name = 'Ána'"
    assert rows(store, names) == [("telegram:ana", "ana telegram:ana", 1)]
    assert rows(store, "SELECT until FROM policies_pause") == [(None,)]


def test_the_models_have_their_migrations(db):
    call_command("makemigrations", check=True, dry_run=True)
