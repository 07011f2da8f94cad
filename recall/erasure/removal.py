"""Deleting memories with their copies, in transactions short enough for turns to go on between them."""

import time
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from policies.batches import batches
from policies.models import Agent
from recall.erasure import reach, records
from recall.models import MESSAGE_TYPES, ErasureMark, Observation, Recalled, Review, Revision, Session
from recall.models.memories import message_key
from recall.store import index

BATCH = 100
_UNDER_WAY = timedelta(seconds=5)  # A reply that was begun before an erasure may be committed after its first look.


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
    sources: Collection[int] = ()  # The memories whose echoes go too, also those that come while this runs.
    expiry: bool = False  # Takes just what it is given, and leaves no marks: what comes back expires again.
    since: datetime = field(default_factory=lambda: timezone.now() - _UNDER_WAY)

    def remove(self, ids: Iterable[int]) -> None:
        for batch in paced(ids):
            # A memory that very many turns recalled would make one transaction too long.
            for turns in paced(sorted(reach.turns_holding(batch))[BATCH:]):
                with transaction.atomic():
                    self._delete(self._newcomers(batch, turns))
                    self._scrub(turns, batch)
            with transaction.atomic():
                self._delete([*batch, *self._newcomers(batch, reach.turns_holding(batch))])

    def _newcomers(self, ids: list[int], turn_ids: Collection[int]) -> list[int]:
        """What has come from these memories since they were counted. Under the lock, so that no more can."""
        if self.expiry:
            return []
        near = Observation.objects.filter(pk__in=ids).exclude(session=None).values_list("session", flat=True)
        readers = Recalled.objects.filter(observation__in=ids, read__isnull=False).values_list(
            "read__session", flat=True
        )
        sessions = sorted({*near, *readers, *Session.objects.filter(turns__in=turn_ids).values_list("pk", flat=True)})
        if transaction.get_connection().features.has_select_for_update:  # Like a turn: sessions first, memories second.
            list(Session.objects.filter(pk__in=sessions).order_by("pk").select_for_update(no_key=True).values("pk"))
        found = reach.offspring(ids)
        replies = Observation.objects.filter(session__in=sessions, type=MESSAGE_TYPES["assistant"])
        sources = [pk for pk in ids if pk in self.sources]
        if sources and replies.filter(Q(stored_at__gte=self.since) | Q(edited_at__gte=self.since)).exists():
            found += reach.echoes_of(sources)
        return [pk for pk in found if pk not in ids]

    def _delete(self, gone: list[int]) -> None:
        if not gone:
            return
        memories = Observation.objects.filter(pk__in=gone)
        locked = list(memories.select_for_update())
        for turns in batches(reach.turns_holding(gone)):
            self._scrub(turns, gone)
        if self.expiry:
            Observation.objects.filter(earlier_of__in=gone).update(earlier_of=None)
        else:  # The playground's demo history must be able to come back.
            mark(self.agent, _marks([memory for memory in locked if not memory.realm]))
        Recalled.objects.filter(observation__in=gone).update(observation=None, **records.NO_WORDS)
        Review.objects.filter(memory__in=gone).update(comment="")
        index.remove(gone)
        memories.delete()

    def _scrub(self, turn_ids: list[int], gone: list[int]) -> None:
        if self.sources:  # With the words gone, nothing could tell whether a reply that is still to come repeats them.
            given = Recalled.objects.given().filter(turn__in=turn_ids, turn__reply=None, observation__in=gone)
            awaited = given.values_list("turn__session__key", "turn__person", "turn__key")
            mark(
                self.agent,
                (ErasureMark.by_key(where, who, message_key("assistant", key)) for where, who, key in awaited),
            )
        records.scrub(turn_ids, set(gone))


def _marks(memories: list[Observation]) -> Iterator[str]:
    for memory in memories:
        yield ErasureMark.by_key(memory.session_key, memory.person, memory.key)
        yield ErasureMark.by_content(memory.content, memory.at)
        if memory.person:
            yield ErasureMark.by_words(memory.session_key, memory.key, memory.content)
    for earlier in Revision.objects.filter(observation__in=memories).values_list("content", "observation__at"):
        yield ErasureMark.by_content(*earlier)
