import random
import re
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from recall.erasure import sqlite


def connect(path):
    db = sqlite3.connect(path, isolation_level=None, timeout=60)
    db.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF; PRAGMA secure_delete=ON")
    return db


def thinned(path, auto_vacuum="NONE"):
    """Makes a table that has lost most of its rows. Gives their numbers, and the rows that are kept."""
    dice = random.Random(1)
    with closing(sqlite3.connect(path)) as db:
        db.executescript(f"PRAGMA auto_vacuum={auto_vacuum}; CREATE TABLE t (id INTEGER PRIMARY KEY, key, text)")
    with closing(connect(path)) as db:
        db.executescript("CREATE INDEX by_key ON t (key); BEGIN")
        rows = [(n, f"{dice.random()}word{n}.", f"word{n}." + "a" * dice.randint(10, 400)) for n in range(8000)]
        db.executemany("INSERT INTO t VALUES (?, ?, ?)", [*rows, (8000, "", "\r\n" * 20_000)])
        gone = set(dice.sample(range(8000), 5000))
        db.executemany("DELETE FROM t WHERE id = ?", [[n] for n in sorted(gone, reverse=True)])
        db.execute("COMMIT")
        return gone, db.execute("SELECT * FROM t").fetchall()


def words_in(folder):
    return {int(n) for file in folder.iterdir() for n in re.findall(rb"word(\d+)\.", file.read_bytes())}


def rows_of(path):
    with closing(connect(path)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return db.execute("SELECT * FROM t").fetchall()


@pytest.mark.parametrize("auto_vacuum", ["NONE", "FULL"])
def test_rows_that_moved_before_they_were_deleted_leave_nothing_while_writes_go_on(tmp_path, auto_vacuum):
    path, stop, written = tmp_path / "db", threading.Event(), []
    gone, kept = thinned(path, auto_vacuum)

    def write():
        with closing(connect(path)) as other:
            while not stop.wait(0.002):
                written.append(other.execute("INSERT INTO t (text) VALUES ('meanwhile')").lastrowid)

    with ThreadPoolExecutor() as pool:
        writing = pool.submit(write)
        try:
            list(pool.map(sqlite.flush, [path, path]))  # One may have outlived a server that was killed.
        finally:
            stop.set()
        writing.result()

    assert words_in(tmp_path) & gone == set()
    assert rows_of(path) == kept + [(n, None, "meanwhile") for n in written]


def test_a_page_that_gets_another_number_after_the_scan_is_cleared_too(tmp_path, monkeypatch):
    path, scan, dice = tmp_path / "db", sqlite._stale_pages, random.Random(2)
    gone, kept = thinned(path)
    added = [(n, f"{dice.random()}" + "x" * 800, "") for n in range(9000, 9400)]
    data, stale = bytearray(path.read_bytes()), f"word{min(gone)}.".encode()
    for start in range(4096, len(data), 8192):  # SQLite leaves too few by itself for one to be sure to move.
        low, high = sqlite._gap(data, start, 4096)
        if high - low > 100:
            data[start + low + 50 : start + low + 50 + len(stale)] = stale
    path.write_bytes(data)

    def scan_then_split_pages(*arguments):
        found = scan(*arguments)
        with closing(connect(path)) as other:
            for row in added:
                other.execute("INSERT INTO t VALUES (?, ?, ?)", row)
        return found

    monkeypatch.setattr(sqlite, "_stale_pages", scan_then_split_pages)
    monkeypatch.setattr(sqlite, "PAGES_AT_ONCE", 50)
    sqlite._main(str(path))
    assert words_in(tmp_path) & gone == set()
    assert rows_of(path) == kept + added
