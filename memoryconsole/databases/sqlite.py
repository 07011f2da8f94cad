import sqlite3
from contextlib import closing, nullcontext, suppress
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import connection, transaction
from filelock import FileLock, Timeout

OLDEST = (3, 35)  # The first with RETURNING.
REPAIR = "Stop the server, and `restore` a backup. If that fails too, move memory.sqlite3* out of the data folder first"


class Lock:
    """Held by one process at a time, and let go when that process dies."""

    def __init__(self, name: str) -> None:
        self._file = FileLock(settings.DATA_DIR / f"{name}.lock", mode=0o600, thread_local=False)

    def take(self, *, wait: bool = False) -> bool:
        """Whether this object holds the lock now. It may be asked again and again."""
        if not self._file.is_locked:
            with suppress(Timeout):
                self._file.acquire(blocking=wait)
        return self._file.is_locked

    def close(self) -> None:
        self._file.release()


def shared_secret(own: str) -> str:
    return own  # Every process has the same folder.


def recover() -> None:
    if not connection.in_atomic_block:
        connection.close()


def checkpoint() -> None:
    """Copy the log into the file, so that this seldom falls to the commit of a turn.

    Before 3.51.3, SQLite can lose a commit that races a checkpoint (sqlite.org/wal.html#walresetbug). So one
    connection holds the write lock while another copies.
    """
    with closing(connect(connection.settings_dict["NAME"])) as copier, transaction.atomic():
        copier.execute("PRAGMA wal_checkpoint(PASSIVE)")


def intact() -> bool:
    """Reads every page, but holds up no writer."""
    return is_sound(connection.settings_dict["NAME"], "quick_check")


def is_sound(file: Path, check: str = "integrity_check") -> bool:
    try:
        with closing(connect(file)) as database:
            return database.execute(f"PRAGMA {check}(1)").fetchone() == ("ok",)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return False
        raise


def finish() -> None:
    """Leave everything in the one file, for whoever copies it next."""
    with connection.cursor() as cursor:
        cursor.execute("PRAGMA busy_timeout=1000")
        cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def copy_file(source: Path, target: Path) -> None:
    """Copy a database as it stands at one moment, whoever else has either file open."""
    with closing(connect(source)) as old, closing(connect(target)) as new:
        old.backup(new)


def connect(file: Path) -> sqlite3.Connection:
    database = sqlite3.connect(file, timeout=30)
    database.execute("PRAGMA fullfsync=ON")
    return database


# Only a private copy is ever read whole, and FTS5 is fast row by row.
snapshot = loading = nullcontext


def last_ids(source: Any) -> dict[str, int]:
    """The highest id that each table has given out."""
    with source.cursor() as cursor:
        return dict(cursor.execute("SELECT name, seq FROM sqlite_sequence").fetchall())


def continue_from(ids: dict[str, int]) -> None:
    with connection.cursor() as cursor:
        cursor.executemany("DELETE FROM sqlite_sequence WHERE name = %s", [[table] for table in ids])
        cursor.executemany("INSERT INTO sqlite_sequence VALUES (%s, %s)", list(ids.items()))
