"""Leaves room for a running server. SQLite has no queue for its write lock: a turn gets it by finding it free."""

import time

from django.utils import timezone

from recall.models import Observation, Turn

BUSY_SECONDS = 30
LONGEST_RETRY = 0.105  # SQLite's, between two tries for the lock.


class Pace:
    def __init__(self) -> None:
        self._newest, self._has_written = _newest(), False
        self._busy_until, self._rested = 0.0, time.monotonic()

    def busy(self) -> bool:
        """Whether anybody else has written lately. Ask before each stretch of work."""
        now, newest = time.monotonic(), _newest()
        turn = Turn.objects.order_by("-pk").values_list("recorded_at", flat=True).first()
        if newest > self._newest or (turn and (timezone.now() - turn).total_seconds() < 1):
            self._busy_until = now + BUSY_SECONDS
        self._newest = newest
        if turn and now > self._busy_until and now - self._rested > 1:
            # A store that has had turns may get one now, and nothing shows that until it has had the lock.
            time.sleep(LONGEST_RETRY)
            self._rested = time.monotonic()
        return now < self._busy_until

    def wrote(self, ids: list[int]) -> None:
        if ids:
            if self._has_written and ids[0] > self._newest + 1:
                self._busy_until = time.monotonic() + BUSY_SECONDS
            self._newest, self._has_written = ids[-1], True


def _newest() -> int:
    return Observation.objects.order_by("-pk").values_list("pk", flat=True).first() or 0
