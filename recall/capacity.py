"""Lets a few turns compute at once, in the order that they came. Any number may wait for a model."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.db import connection

HURRIED_SECONDS = 3


class Overloaded(Exception):
    """No slot came free in time."""


class Line:
    """A semaphore that serves in order. The standard one lets a newcomer pass those that wait."""

    def __init__(self, places: int) -> None:
        self._free, self._guard = places, threading.Lock()
        self._waiting: deque[threading.Lock] = deque()

    def enter(self, patience: float = -1) -> bool:
        with self._guard:
            if self._free:
                self._free -= 1
                return True
            ticket = threading.Lock()
            ticket.acquire()
            self._waiting.append(ticket)
        if ticket.acquire(timeout=patience):
            return True
        with self._guard:
            if ticket not in self._waiting:  # It was called just as the time ran out.
                return True
            self._waiting.remove(ticket)
            return False

    def leave(self) -> None:
        with self._guard:
            if self._waiting:
                self._waiting.popleft().release()
            else:
                self._free += 1


# More threads than this only fight over the interpreter. On PostgreSQL, one is usually waiting for the database.
_slots = Line(3 if settings.ENV.DATABASE_URL else 2)
_thread = threading.local()


@contextmanager
def working(patience: float = -1) -> Iterator[None]:
    if not _slots.enter(patience):
        raise Overloaded
    _thread.has_slot = True
    try:
        yield
    finally:
        step_aside()


@contextmanager
def waiting() -> Iterator[None]:
    """Give this thread's slot, and its pooled connection, to another for as long as it waits on something slow."""
    if not getattr(_thread, "has_slot", False):
        yield
        return
    try:
        step_aside()
        yield
    finally:
        _slots.enter()
        _thread.has_slot = True


@contextmanager
def hurried() -> Iterator[None]:
    """For work that its caller can do without: it waits only briefly for SQLite's write lock."""
    _thread.hurry = HURRIED_SECONDS
    try:
        yield
    finally:
        _thread.hurry = 0


def hurry() -> float:
    """How many seconds this thread may wait for that lock, or 0 if it is in no hurry."""
    return getattr(_thread, "hurry", 0)


def return_connection() -> None:
    """Give a pooled connection back. Without a pool the thread keeps its own, which is warm."""
    if "pool" in connection.settings_dict["OPTIONS"] and not connection.in_atomic_block:
        connection.close()


def step_aside() -> None:
    """Give this thread's slot to another, and finish without one."""
    if getattr(_thread, "has_slot", False):
        _thread.has_slot = False
        _slots.leave()
    return_connection()
