"""What SQLite keeps of a deleted row."""

import time

from django.db import connection


def flush() -> None:
    """Empty the write-ahead log, which holds earlier versions of every page."""
    with connection.cursor() as cursor:
        cursor.execute("PRAGMA busy_timeout")
        (usual,) = cursor.fetchone()
        # Writers are held up while this waits for readers, so it waits briefly and often.
        cursor.execute("PRAGMA busy_timeout=100")
        try:
            while cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                time.sleep(0.1)
        finally:
            cursor.execute(f"PRAGMA busy_timeout={usual}")
