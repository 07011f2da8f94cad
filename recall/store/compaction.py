"""While SQLite's file is rewritten or the disk is full, nobody can write. A search must go on all the same."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django.db import IntegrityError, OperationalError

log = logging.getLogger(__name__)

_running, _catching_up = threading.Event(), threading.Lock()
_put_off: deque[Callable[[], None]] = deque(maxlen=10_000)

is_running = _running.is_set


@contextmanager
def running() -> Iterator[None]:
    _running.set()
    try:
        yield
    finally:
        _running.clear()
        catch_up()


def now_or_after(write: Callable[[], None]) -> None:
    """For a write that only goes along with a read. It may be tried more than once."""
    if is_running() or not _written(write):
        _put_off.append(write)
    else:
        catch_up()


def catch_up() -> None:
    if _put_off and _catching_up.acquire(blocking=False):
        try:
            while _put_off and not is_running() and _written(_put_off[0]):
                _put_off.popleft()
        finally:
            _catching_up.release()


def _written(write: Callable[[], None]) -> bool:
    try:
        write()
    except OperationalError:
        return False
    except IntegrityError:
        log.warning("A read was not recorded, because its turn or session was deleted meanwhile")
    return True
