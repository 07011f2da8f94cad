"""While SQLite's file is rewritten, nobody can write. A search must not wait for that just to be recorded."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_lock = threading.Lock()
_put_off: list[Callable[[], None]] | None = None


@contextmanager
def running() -> Iterator[None]:
    global _put_off
    writes: list[Callable[[], None]] = []
    _put_off = writes
    try:
        yield
    finally:
        with _lock:
            _put_off = None
        for write in writes:
            write()


def now_or_after(write: Callable[[], None]) -> None:
    with _lock:
        if _put_off is not None:
            _put_off.append(write)
            return
    write()


def is_running() -> bool:
    return _put_off is not None
