"""Erasing a memory, a chat or a person. Every step can be repeated, so an erasure that was cut short starts again."""

import threading
from dataclasses import asdict

from django.db import connection, transaction
from django.utils import timezone

from recall.erasure import identifiers, reach, records, sqlite
from recall.erasure.removal import Removal, paced
from recall.erasure.subjects import Subject, subject_of
from recall.models import Erasure, Observation, Session
from recall.store import index

State = Erasure.State

_one_at_a_time = threading.Lock()


def request(subject: Subject, *, by: str, keep_replies: bool = False, reference: str = "") -> Erasure:
    """Ask for an erasure. Nothing is touched until it is confirmed."""
    return Erasure.objects.create(
        agent=subject.agent,
        kind=subject.kind,
        subject=subject.name,
        fingerprint=Erasure.fingerprint_of(subject.name),
        keep_replies=keep_replies,
        reference=reference,
        requested_by=by,
    )


def decline(erasure: Erasure, *, by: str) -> bool:
    return _advance(erasure, State.REQUESTED, State.DECLINED, decided_by=by, finished_at=timezone.now(), subject="")


def confirm(erasure: Erasure, counts: reach.Counts, *, by: str) -> bool:
    """The point of no return: from here a running server finishes it. False if it was already decided."""
    return _advance(
        erasure, State.REQUESTED, State.ERASING, decided_by=by, counts=asdict(counts), keep_replies=erasure.keep_replies
    )


def finish(erasure: Erasure) -> None:
    """Carry out a confirmed erasure, and return when nothing is left."""
    with _one_at_a_time:
        _erase(erasure)
        purge()
    erasure.refresh_from_db()


def forget(memory: Observation, *, by: str) -> None:
    """Erase one memory for an agent's own delete. It is gone at once; the server then clears the files."""
    subject = subject_of(memory.agent, Erasure.Kind.MEMORY, str(memory.pk))
    erasure = request(subject, by=by[:200], keep_replies=True)
    confirm(erasure, reach.plan(subject, keep_replies=True).counts, by=by[:200])
    _erase(erasure)


def resume() -> None:
    """Finish whatever is confirmed and not done. A running server calls this by itself."""
    with _one_at_a_time:
        for erasure in list(Erasure.objects.filter(state=State.ERASING).exclude(kind=Erasure.Kind.EXPIRED)):
            _erase(erasure)
        purge()


def purge() -> None:
    """Clear the files of what has been deleted, once for all the erasures that wait for it."""
    if waiting := list(Erasure.objects.filter(state=State.PURGING).values_list("pk", flat=True)):
        index.purge()
        if connection.vendor == "sqlite" and not connection.in_atomic_block:
            sqlite.flush(connection.settings_dict["NAME"])
        Erasure.objects.filter(pk__in=waiting, state=State.PURGING).update(state=State.DONE, finished_at=timezone.now())


def subject_for(erasure: Erasure) -> Subject:
    return subject_of(erasure.agent, erasure.kind, erasure.subject)


def _erase(erasure: Erasure) -> None:
    erasure.refresh_from_db()
    if erasure.state != State.ERASING:
        return
    _sweep(subject_for(erasure), erasure.keep_replies)
    with transaction.atomic():
        if not Erasure.objects.select_for_update().filter(pk=erasure.pk, state=State.ERASING).exists():
            return  # Another process has finished it.
        # The second sweep finds only what came during the first, and nothing can come between it and the end.
        subject = subject_for(erasure)
        list(Session.objects.filter(chat__in=subject.chats).select_for_update(no_key=True).order_by("pk").values("pk"))
        _sweep(subject, erasure.keep_replies)
        identifiers.forget(subject)
        name = erasure.subject if erasure.kind == Erasure.Kind.MEMORY else ""
        _advance(erasure, State.ERASING, State.PURGING, subject=name)


def _sweep(subject: Subject, keep_replies: bool) -> None:
    ids, turn_ids = reach.spread(subject.memory_ids(), replies=not keep_replies), subject.turn_ids()
    # Each memory goes before the one that led to it, so that a kill never breaks the trail.
    Removal(subject.agent, replies=not keep_replies).remove(reversed(ids))
    for turns in paced(turn_ids):
        with transaction.atomic():
            records.scrub(turns, whole=True)


def _advance(erasure: Erasure, before: str, after: str, **fields: object) -> bool:
    moved = Erasure.objects.filter(pk=erasure.pk, state=before).update(state=after, **fields)
    erasure.refresh_from_db()
    return bool(moved)
