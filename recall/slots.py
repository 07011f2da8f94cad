"""Lets a few turns compute at once, while any number wait for a model."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

# More threads than this only fight over the interpreter and the database's write lock.
_slots = threading.Semaphore(3)
_thread = threading.local()


@contextmanager
def working() -> Iterator[None]:
    with _slots:
        _thread.has_slot = True
        try:
            yield
        finally:
            _thread.has_slot = False


@contextmanager
def waiting() -> Iterator[None]:
    """Give this thread's slot to another for as long as it waits on something slow."""
    if not getattr(_thread, "has_slot", False):
        yield
        return
    _thread.has_slot = False
    _slots.release()
    try:
        yield
    finally:
        _slots.acquire()
        _thread.has_slot = True
