"""Clearing what SQLite keeps of deleted rows even with `secure_delete`: index entries, moved copies and the log."""

import time

from django.db import connection

from recall.store import compaction


def size() -> int:
    return _value("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")


def clear() -> None:
    with connection.cursor() as cursor:
        cursor.execute("SELECT name FROM sqlite_master WHERE sql LIKE 'CREATE VIRTUAL TABLE % USING fts5%'")
        indexes = [connection.ops.quote_name(name) for (name,) in cursor.fetchall()]
        with compaction.running():
            for name in indexes:  # FTS5 keeps a deleted word until all its segments are merged.
                cursor.execute(f"INSERT INTO {name} ({name}) VALUES ('optimize')")
            if connection.in_atomic_block:
                return
            cursor.execute("VACUUM")
            emptied = _empty_log()
    while not emptied:  # A long read, such as a backup, still needs the log.
        time.sleep(2)
        emptied = _empty_log()


def _empty_log() -> bool:
    """Writers are held up while a checkpoint waits for readers, so it waits only briefly."""
    patience = _value("PRAGMA busy_timeout")
    _value("PRAGMA busy_timeout=1000")
    try:
        return not _value("PRAGMA wal_checkpoint(TRUNCATE)")
    finally:
        _value(f"PRAGMA busy_timeout={patience}")


def _value(sql: str) -> int:
    with connection.cursor() as cursor:
        return cursor.execute(sql).fetchone()[0]
