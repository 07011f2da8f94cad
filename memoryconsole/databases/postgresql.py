import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from django.db import connection

from recall import capacity

# A machine that vanishes must not keep its locks: the server notices within half a minute.
_KEEPALIVE = "SET tcp_keepalives_idle=15; SET tcp_keepalives_interval=5; SET tcp_keepalives_count=3"


class Lock:
    """Held by one process at a time, on a connection of its own, and let go when that connection ends."""

    def __init__(self, name: str) -> None:
        self._number = zlib.crc32(f"memoryconsole {name}".encode())
        self._session: Any = None
        self._held = False

    def take(self, *, wait: bool = False) -> bool:
        """Whether this object holds the lock now. It may be asked again and again."""
        with connection.wrap_database_errors:
            try:
                if self._session is None:
                    self._session = psycopg.connect(**connection.get_connection_params(), autocommit=True)
                    self._session.execute(_KEEPALIVE)
                if self._held:
                    self._session.execute("SELECT 1")
                else:
                    ask = "SELECT true FROM pg_advisory_lock(%s)" if wait else "SELECT pg_try_advisory_lock(%s)"
                    self._held = self._session.execute(ask, [self._number]).fetchone()[0]
            except psycopg.Error:
                self.close()
                raise
        return self._held

    def close(self) -> None:
        if self._session:
            self._session.close()
        self._session, self._held = None, False


def shared_secret(own: str) -> str:
    """The secret of the first process that used this database, so that every machine accepts the same sign-ins."""
    with connection.cursor() as cursor:
        cursor.execute("CREATE TABLE IF NOT EXISTS memoryconsole_secret (secret text PRIMARY KEY)")
        cursor.execute(
            "INSERT INTO memoryconsole_secret SELECT %s WHERE NOT EXISTS (SELECT FROM memoryconsole_secret)", [own]
        )
        cursor.execute("SELECT secret FROM memoryconsole_secret")
        return cursor.fetchone()[0]


def recover() -> None:
    """One dead connection means that the pool's others are dead too."""
    capacity.return_connection()
    connection.pool.drain()  # type: ignore[attr-defined]


def checkpoint() -> None:
    """PostgreSQL sees to this itself."""


def intact() -> bool:
    return True  # Its own checksums and tools see to this.


def finish() -> None:
    connection.close()
    connection.close_pool()  # type: ignore[attr-defined]


@contextmanager
def snapshot(source: Any) -> Iterator[None]:
    """Every read sees the same moment, and holds up no writer."""
    source.set_autocommit(False)
    try:
        source.cursor().execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        yield
    finally:
        source.rollback()
        source.set_autocommit(True)


@contextmanager
def loading() -> Iterator[None]:
    """Within a transaction: build the search indexes at the end, which is many times faster than row by row."""
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT indexname, indexdef FROM pg_indexes WHERE schemaname = current_schema() "
            "AND tablename = 'recall_passage' AND indexdef NOT LIKE 'CREATE UNIQUE%'"
        )
        indexes = dict(cursor.fetchall())
        cursor.execute(f"DROP INDEX {', '.join(indexes)}")
        yield
        cursor.execute("SET CONSTRAINTS ALL IMMEDIATE; SET LOCAL maintenance_work_mem = '512MB'")
        cursor.execute("SET LOCAL max_parallel_maintenance_workers = 0")  # A container's shared memory is small.
        cursor.execute("; ".join([*indexes.values(), "ANALYZE"]))


def last_ids(source: Any) -> dict[str, int]:
    """The highest id that each table has given out."""
    with source.cursor() as cursor:
        cursor.execute(
            "SELECT table_name, pg_sequence_last_value(pg_get_serial_sequence(quote_ident(table_name), column_name)) "
            "FROM information_schema.columns WHERE table_schema = current_schema() AND is_identity = 'YES'"
        )
        return {table: last for table, last in cursor.fetchall() if last}


def continue_from(ids: dict[str, int]) -> None:
    with connection.cursor() as cursor:
        for table, last in ids.items():
            cursor.execute("SELECT setval(pg_get_serial_sequence(%s, 'id'), greatest(%s, 1))", [table, last])
