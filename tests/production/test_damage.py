"""A damaged store is named as such, and never passes for a good one."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.console import NO_MODEL, Console, chat, wait_for

pytestmark = pytest.mark.sqlite_only

KILLED_WHILE_COPYING = """
import os, sys
from memoryconsole import cli
from memoryconsole.databases import sqlite
copy = sqlite.copy_file
sqlite.copy_file = lambda *files: (copy(*files), os._exit(9))
cli.main()
"""


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    with Console(tmp_path_factory.mktemp("good") / "data", EMBEDDING_MODEL=NO_MODEL) as console:
        console.memory = console.api.tell("The aubergine is in the shed")
    console.backup = console.folder.with_name("backup")
    console.run("backup", console.backup)
    return console


@pytest.fixture
def console(good, tmp_path):
    copy = Console(shutil.copytree(good.folder, tmp_path / "data"), EMBEDDING_MODEL=NO_MODEL)
    copy.key, copy.store = good.key, copy.folder / "memory.sqlite3"
    return copy


def spoil(store, table):
    with closing(sqlite3.connect(store)) as db:
        ask = "SELECT rootpage, page_size FROM sqlite_master, pragma_page_size WHERE name = ?"
        page, size = db.execute(ask, [table]).fetchone()
    with store.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)


def test_a_damaged_store_does_not_replace_a_good_backup(good, console, tmp_path):
    backup = tmp_path / "backup"
    shutil.copy(good.backup, backup)
    spoil(console.store, "recall_observation")
    done = console.run("backup", backup, "--replace", check=False)
    assert done.returncode and "damaged" in done.stderr
    assert backup.read_bytes() == good.backup.read_bytes()
    assert not list(tmp_path.rglob("*partial*"))


def test_a_bad_page_fails_the_probe_and_the_calls_that_need_it_until_a_restore(good, console):
    spoil(console.store, "recall_observation")
    with console:
        assert "damaged" in wait_for(lambda: console.health().get("detail"))
        answer = console.http.post("/api/v1/memories/get", json={"chat": chat(), "id": good.memory})
        assert answer.status_code == 503 and "damaged" in answer.json()["detail"]
        assert console.http.get("/healthz").status_code == 503
    console.run("restore", good.backup, "--replace")
    assert "aubergine" in console.run("export").stdout


def test_an_emptied_store_is_no_new_installation(good, console):
    console.store.write_bytes(b"")
    done = console.run("login", check=False)
    assert done.returncode and "is empty" in done.stderr and console.store.stat().st_size == 0
    console.run("restore", good.backup)
    assert "aubergine" in console.run("export").stdout


def kill(console, *arguments):
    done = subprocess.run([sys.executable, "-c", KILLED_WHILE_COPYING, *arguments], env=console.env)
    assert done.returncode == 9


@pytest.mark.parametrize("command", ["backup", "restore"])
def test_the_next_command_removes_the_copy_of_a_killed_one(good, console, tmp_path, command):
    kill(console, command, shutil.copy(good.backup, tmp_path), "--replace")
    assert list(tmp_path.rglob("copy.sqlite3"))
    assert "aubergine" in console.run("export").stdout
    assert not list(tmp_path.rglob("*partial*"))


def test_a_running_server_removes_the_copy_of_a_killed_backup(console, tmp_path):
    with console:
        kill(console, "backup", tmp_path / "backup")
        wait_for(lambda: not list(tmp_path.glob("*partial*")))


def test_an_old_sqlite_is_refused_at_the_start(console):
    script = "import sqlite3; sqlite3.sqlite_version_info = (3, 34, 1); from memoryconsole import cli; cli.main()"
    done = subprocess.run([sys.executable, "-c", script, "login"], env=console.env, capture_output=True, text=True)
    assert done.returncode and "3.35 or later" in done.stderr
