import random
import re
import sqlite3
import threading
from contextlib import closing

import pytest

from recall.erasure import sqlite


def connect(path):
    db = sqlite3.connect(path, isolation_level=None, timeout=60)
    db.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF; PRAGMA secure_delete=ON")
    return db


@pytest.mark.parametrize("auto_vacuum", ["NONE", "FULL"])
def test_rows_that_moved_before_they_were_deleted_leave_nothing_while_writes_go_on(tmp_path, auto_vacuum):
    path, dice, stop, written = tmp_path / "db", random.Random(1), threading.Event(), []

    def left():
        return {int(n) for file in tmp_path.iterdir() for n in re.findall(rb"word(\d+)\.", file.read_bytes())} & gone

    def write():
        with closing(connect(path)) as other:
            while not stop.wait(0.002):
                written.append(other.execute("INSERT INTO t (text) VALUES ('meanwhile')").lastrowid)

    with closing(sqlite3.connect(path)) as db:
        db.executescript(f"PRAGMA auto_vacuum={auto_vacuum}; CREATE TABLE t (id INTEGER PRIMARY KEY, key, text)")
    with closing(connect(path)) as db:
        db.executescript("CREATE INDEX by_key ON t (key); BEGIN")
        rows = [(n, f"{dice.random()}word{n}.", f"word{n}." + "a" * dice.randint(10, 400)) for n in range(8000)]
        db.executemany("INSERT INTO t VALUES (?, ?, ?)", [*rows, (8000, "", "\r\n" * 20_000)])
        gone = set(dice.sample(range(8000), 5000))
        db.executemany("DELETE FROM t WHERE id = ?", [[n] for n in sorted(gone, reverse=True)])
        db.execute("COMMIT")
        kept = db.execute("SELECT * FROM t").fetchall()

    (writer := threading.Thread(target=write)).start()
    sqlite.flush(path)
    stop.set()
    writer.join()

    assert left() == set()
    with closing(connect(path)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert db.execute("SELECT * FROM t").fetchall() == kept + [(n, None, "meanwhile") for n in written]
