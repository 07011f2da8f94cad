"""Lets one thread write to SQLite at a time, in the order that they came."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connections

from recall.llm.capacity import Line

_writers = Line(1)


@contextmanager
def sole_writer() -> Iterator[None]:
    """Line up with this process's other writers. SQLite's lock has no queue: whoever finds it taken sleeps."""
    database = connections["default"]
    # After a second, something outside this line holds the lock, and SQLite's own time-out should decide.
    in_line = database.vendor == "sqlite" and not database.in_atomic_block and _writers.enter(1)
    try:
        yield
    finally:
        if in_line:
            _writers.leave()
