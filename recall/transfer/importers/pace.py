"""Leaves room for a running server. SQLite has no queue for its write lock: a turn gets it by finding it free."""

import time

from django.utils import timezone

from recall.models import Observation, Turn

BUSY_SECONDS = 30
BUSY_ROOM, QUIET_ROOM = 200, 2100  # Passages in one transaction, while others are writing and while they might.
LONGEST_RETRY = 0.105  # SQLite's, between two tries for the lock.


class Pace:
    def __init__(self) -> None:
        self._newest, self._has_written = _newest(), False
        self._busy_until = 0.0
        self._rested = self._began = time.monotonic()

    def room(self) -> int | None:
        """How many passages the next transaction may take. Any number, in a store that has never had a turn."""
        now, newest = time.monotonic(), _newest()
        turn = Turn.objects.order_by("-pk").values_list("recorded_at", flat=True).first()
        if newest > self._newest or (turn and (timezone.now() - turn).total_seconds() < 1):
            self._busy_until = now + BUSY_SECONDS
        self._newest = newest
        if turn and now > self._busy_until and now - self._rested > 1:
            # A store that has had turns may get one now, and nothing shows that until it has had the lock.
            time.sleep(LONGEST_RETRY)
            self._rested = time.monotonic()
        if busy := now < self._busy_until:
            time.sleep(min(now - self._began, 0.02))
        self._began = time.monotonic()
        return BUSY_ROOM if busy else QUIET_ROOM if turn else None

    def wrote(self, ids: list[int]) -> None:
        if ids:
            if self._has_written and ids[0] > self._newest + 1:
                self._busy_until = time.monotonic() + BUSY_SECONDS
            self._newest, self._has_written = ids[-1], True


def _newest() -> int:
    return Observation.objects.order_by("-pk").values_list("pk", flat=True).first() or 0
