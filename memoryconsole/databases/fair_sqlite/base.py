"""SQLite's write lock has no queue: whoever finds it taken sleeps, and may be passed again and again.

So every transaction, and every write outside one, first lines up with this process's other writers.
"""

import re
from collections.abc import Callable
from typing import Any

from django.db.backends.sqlite3 import base

from recall import capacity
from recall.store import compaction

_WRITE = re.compile(r"\s*(BEGIN|INSERT|UPDATE|DELETE|REPLACE|VACUUM|ANALYZE|PRAGMA wal_checkpoint)", re.IGNORECASE)
_writers = capacity.Line(1)


class DatabaseWrapper(base.DatabaseWrapper):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._is_writer = False
        self.execute_wrappers.append(self._in_line)

    def commit(self) -> None:
        super().commit()
        self._leave()

    def rollback(self) -> None:
        try:
            super().rollback()
        finally:
            self._leave()

    def close(self) -> None:
        try:
            super().close()
        finally:
            self._leave()

    def _in_line(self, execute: Callable[..., Any], sql: str, *arguments: Any) -> Any:
        if self._is_writer or self.connection.in_transaction or not _WRITE.match(sql):
            return execute(sql, *arguments)
        self._is_writer = _writers.enter(0.5)
        if not self._is_writer:
            capacity.step_aside()  # Something long holds the lock, and searches must go on meanwhile.
            # A rewrite of the file is waited out. Otherwise, SQLite's own time-out takes over.
            self._is_writer = _writers.enter(-1 if compaction.is_running() else capacity.hurry() or 10)
        if hurry := capacity.hurry():
            self._wait_for_lock(hurry)
        try:
            return execute(sql, *arguments)
        finally:
            if hurry:
                self._wait_for_lock(self.settings_dict["OPTIONS"]["timeout"])
            if not self.connection.in_transaction:
                self._leave()

    def _wait_for_lock(self, seconds: float) -> None:
        self.connection.execute(f"PRAGMA busy_timeout = {seconds * 1000:.0f}")

    def _leave(self) -> None:
        if self._is_writer:
            self._is_writer = False
            _writers.leave()
