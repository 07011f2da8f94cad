"""When the files are cleared of erased rows. That rewrites the store, so erasures share it and large stores wait."""

import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from types import ModuleType

from django.db import connection
from django.utils import timezone

from recall.erasure import postgresql, sqlite
from recall.models import Erasure, Tally

LARGE = 10**9  # Above this many bytes, clearing waits for the quietest hour.
SMALL = 32 * 10**6  # Up to here it is so quick that anybody in a chat may set it off at any time.
REST = timedelta(minutes=10)

_WAITING = Erasure.objects.filter(state=Erasure.State.PURGING)


def due(*, by_operator: bool) -> datetime:
    """When to clear the files of an erasure whose rows have just gone."""
    size, now = _database().size(), timezone.now()
    if size > LARGE:
        return quietest_hour()
    if by_operator or size <= SMALL:
        return now
    return _WAITING.filter(clear_at__range=(now, now + REST)).values_list("clear_at", flat=True).first() or now + REST


def quietest_hour() -> datetime:
    """The hour within the next day that had the fewest turns in the last week; of equals, the first."""
    now = int(time.time() // 3600)
    busy = Counter[int]()
    for hour, counts in Tally.objects.filter(hour__gte=now - 7 * 24, hour__lt=now).values_list("hour", "counts"):
        busy[hour % 24] += counts["turns"]
    return datetime.fromtimestamp(3600 * min(range(now + 1, now + 25), key=lambda hour: busy[hour % 24]), UTC)


def clear_if_due() -> None:
    if _WAITING.filter(clear_at__lte=timezone.now()).exists():
        clear()


def clear() -> None:
    """Once, for all the erasures that wait for it."""
    ids = list(_WAITING.values_list("pk", flat=True))
    waiting = _WAITING.filter(pk__in=ids, requested_at__lte=timezone.now())  # Expiry may use its row again meanwhile.
    try:
        _database().clear()
    except Exception:
        waiting.update(clear_at=timezone.now() + REST)  # Most likely the disk is full, and each try stops all writers.
        raise
    waiting.update(state=Erasure.State.DONE, finished_at=timezone.now(), clear_at=None)


def _database() -> ModuleType:
    return sqlite if connection.vendor == "sqlite" else postgresql
