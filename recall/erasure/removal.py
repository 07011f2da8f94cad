"""Deleting memories with their copies, in transactions short enough for turns to go on between them."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from django.db import transaction

from policies.batches import batches
from policies.models import Agent
from recall.erasure import reach, records
from recall.models import ErasureMark, Observation, Recalled, Review, Revision, Session
from recall.store import index
from recall.store.capture import message_key

BATCH = 100


def paced(ids: Iterable[int]) -> Iterator[list[int]]:
    """Batches, with a rest after each that is as long as its work took. Writers get the lock in that time."""
    rest = 0.0
    for batch in batches(ids, BATCH):
        if not transaction.get_connection().in_atomic_block:
            time.sleep(rest)
        started = time.monotonic()
        yield batch
        rest = min(time.monotonic() - started, 0.2)


def mark(agent: Agent, digests: Iterable[str]) -> None:
    marks = [ErasureMark(agent=agent, digest=digest) for digest in digests]
    ErasureMark.objects.bulk_create(marks, ignore_conflicts=True)


@dataclass(frozen=True)
class Removal:
    agent: Agent
    replies: bool = False  # Whether the replies that drew on a memory go with it.
    expiry: bool = False  # Takes just what it is given, and leaves no marks: what comes back expires again.

    def remove(self, ids: Iterable[int]) -> None:
        for batch in paced(ids):
            # A memory that very many turns recalled would make one transaction too long.
            for turns in paced(sorted(reach.turns_holding(batch))[BATCH:]):
                with transaction.atomic():
                    self._delete(self._scrub(turns, batch).difference(batch))
            with transaction.atomic():
                self._delete(set(batch))

    def _delete(self, ids: set[int]) -> None:
        """Looks again under the lock, since turns may have drawn on these after they were counted."""
        if not ids:
            return
        gone = sorted(ids) if self.expiry else reach.spread(ids, replies=self.replies)
        memories = Observation.objects.filter(pk__in=gone)
        _lock_sessions(gone)
        rows = list(memories.select_for_update().values_list("pk", "session_key", "person", "key", "content", "at"))
        for turns in batches(reach.turns_holding(gone)):
            self._scrub(turns, gone)
        if self.expiry:
            Observation.objects.filter(earlier_of__in=gone).update(earlier_of=None)
        else:
            # The playground's demo history must be able to come back.
            real = set(memories.filter(realm="").values_list("pk", flat=True))
            rows = [row for row in rows if row[0] in real]
            earlier = Revision.objects.filter(observation__in=real).values_list("content", "observation__at")
            mark(self.agent, (ErasureMark.by_key(*row[1:4]) for row in rows))
            mark(self.agent, (ErasureMark.by_words(row[1], *row[3:5]) for row in rows if row[2]))
            mark(self.agent, (ErasureMark.by_content(*text) for text in [*(row[4:] for row in rows), *earlier]))
        Recalled.objects.filter(observation__in=gone).update(observation=None, **records.NO_WORDS)
        Review.objects.filter(memory__in=gone).update(comment="")
        index.remove(gone)
        memories.delete()

    def _scrub(self, turn_ids: list[int], gone: list[int]) -> set[int]:
        """Clean the records, and give the replies that must go because of them."""
        replies: set[int] = set()
        if self.replies:
            drawing = reach.drawing_on(gone, among=turn_ids)
            replies = reach.replies_of(drawing)
            awaited = drawing.filter(reply=None).values_list("session__key", "person", "key")
            late = [ErasureMark.by_key(where, who, message_key("assistant", key)) for where, who, key in awaited]
            mark(self.agent, late)
        records.scrub(turn_ids, set(gone))
        return replies


def _lock_sessions(ids: list[int]) -> None:
    """Wait for the replies that are being stored. Like a turn, this locks sessions first and memories second."""
    if transaction.get_connection().features.has_select_for_update:
        sessions = Session.objects.filter(turns__in=reach.turns_holding(ids)).order_by("pk")
        list(sessions.select_for_update(no_key=True, of=["self"]).values("pk"))
