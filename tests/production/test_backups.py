import gzip
import re
import sqlite3
import stat
from contextlib import closing

import pytest

from tests import databases
from tests.access.test_sign_in import secret
from tests.console import NO_MODEL, Console, chat
from tests.formats.test_released import RELEASED, assert_whole
from tests.production.services import signed_in
from tests.production.trials import Writers


def seen(console, turn):
    """What a gateway and an admin can see of the store."""
    found = console.api.search("which hosting firm, Hetzner?", at="2026-06-01T00:00:00Z")
    return found, console.api.record(turn), console.api.call("/agents/main/policy", method="GET")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A stopped SQLite store, a backup taken while it was written to, and what it held."""
    folder = tmp_path_factory.mktemp("original")
    with Console(folder / "data", DATABASE_URL="") as console:
        console.api.policy(max_memories=3)
        console.api.tell("We chose Hetzner for hosting, 来週から", at="2026-05-01T10:00:00Z")
        console.api.save("The desk is on floor 2", topic_key="desk")
        console.api.save("The desk is on floor 5", topic_key="desk")
        console.turn = console.api.turn("What did we decide about hosting?", chat(session="s2"))
        console.settle()
        console.seen = seen(console, console.turn)
        with Writers(console, count=2) as writers:
            writers.progress(4)
            console.before_backup = list(writers.acknowledged)
            console.run("backup", folder / "backup")
        console.erased = console.api.tell("Forget this", chat("tom"))
        console.api.call("/erasures", {"agent": "main", "memory_id": console.erased})
        console.refused = console.run("restore", folder / "backup", "--replace", check=False)
    console.backup = folder / "backup"
    return console


def test_a_backup_beside_writers_restores_whole_with_its_keys_and_vectors(original, tmp_path):
    copy = Console(tmp_path / "data")
    copy.run("restore", original.backup)
    copy.key = original.key
    with copy:
        copy.settle()
        assert original.seen[0] and seen(copy, original.turn) == original.seen
        exported = copy.run("export").stdout
        assert all(text in exported for text in [*original.before_backup, "floor 2"])
    assert stat.S_IMODE(original.backup.stat().st_mode) == 0o600
    assert [file.name for file in original.backup.parent.glob("*backup*")] == ["backup"]


def test_a_restore_undoes_no_erasure_and_gives_no_access_back(tmp_path):
    with Console(tmp_path / "data", EMBEDDING_MODEL=NO_MODEL) as console:
        admin = signed_in(console)
        form = {"csrfmiddlewaretoken": admin.cookies["csrftoken"]}
        key = secret(admin.post("/keys/", data=form | {"name": "leaked", "role": "admin"}))
        remove = re.search(
            r"/users/\d+/remove/", admin.post("/users/", data=form | {"username": "sam", "role": 4}).text
        )[0]
        link = console.sign_in_link()
        console.api.tell("My salary is sixtyonethousand", chat("tom"))
        gone, kept = console.api.tell("I keep an axolotl"), console.api.tell("I keep bees")
        console.run("backup", tmp_path / "backup")
        console.api.call("/erasures", {"agent": "main", "person": "telegram:tom"})
        console.api.call("/erasures", {"agent": "main", "memory_id": gone})
        admin.post(re.search(r"/keys/\d+/revoke/", admin.get("/keys/").text)[0], data=form)
        admin.post(remove, data=form)
    for _ in range(2):
        console.run("restore", tmp_path / "backup", "--replace")
    files = b"".join(file.read_bytes() for file in console.folder.iterdir())
    assert b"axolotl" not in files and b"sixtyonethousand" not in files
    with console:
        assert console.api.get(kept) and not console.api.get(gone) and not console.api.search("salary", chat("tom"))
        assert (
            console.http.get("/api/v1/agents/main/policy", headers={"Authorization": f"Bearer {key}"}).status_code
            == 401
        )
        assert console.http.get(link).status_code == 403
    assert "no active user" in console.run("login", "sam", check=False).stderr


def test_restore_spares_a_running_server_and_a_store_in_use(original):
    assert "a server is running" in original.refused.stderr
    assert "--replace" in original.run("restore", original.backup, check=False).stderr


@pytest.mark.parametrize(("damage", "named"), [("cut", "damaged"), ("newer", "newer version")])
def test_an_unfit_file_is_refused_and_changes_nothing(original, tmp_path, damage, named):
    whole, file = original.backup.read_bytes(), tmp_path / "backup"
    file.write_bytes(whole[: len(whole) // 2] if damage == "cut" else whole)
    if damage == "newer":
        with closing(sqlite3.connect(file)) as db, db:
            db.execute("INSERT INTO django_migrations (app, name, applied) VALUES ('recall', '9999_later', '')")
    before = (original.folder / "memory.sqlite3").read_bytes()
    done = original.run("restore", file, "--replace", check=False)
    assert done.returncode and named in done.stderr
    assert (original.folder / "memory.sqlite3").read_bytes() == before


@pytest.mark.postgres_only
def test_a_store_moves_to_postgres_and_its_backup_restores_on_sqlite(original, tmp_path):
    moved = Console(original.folder, DATABASE_URL=databases.fresh_database())
    back = Console(tmp_path / "back", DATABASE_URL="")
    moved.key = back.key = original.key
    assert "Moved" in moved.run("move").stdout
    assert moved.run("export").stdout == original.run("export").stdout
    assert "not empty" in moved.run("move", check=False).stderr
    with moved:
        moved.settle()
        assert seen(moved, original.turn) == original.seen
        newest = moved.api.tell("A new message", chat("tom"))
        assert newest > original.erased
        moved.run("backup", tmp_path / "backup")
    back.run("restore", tmp_path / "backup")
    with back:
        back.settle()
        assert seen(back, original.turn) == original.seen
        assert back.api.tell("Another", chat("tom")) > newest


@pytest.mark.parametrize("released", RELEASED, ids=lambda folder: folder.name)
def test_a_released_backup_restores_whole(released, tmp_path):
    (tmp_path / "backup").write_bytes(gzip.decompress((released / "memory.sqlite3.gz").read_bytes()))
    console = Console(tmp_path / "data")
    console.run("restore", tmp_path / "backup")
    with console:
        assert_whole(console, released, upgraded=True)
