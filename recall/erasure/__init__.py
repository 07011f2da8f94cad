"""Erasing memories, a chat or a person. Every step can be repeated, so an erasure that was cut short starts again."""

import threading
from collections.abc import Collection
from dataclasses import asdict

from django.db import transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone

from policies.batches import batches
from policies.models import Agent
from recall import capacity
from recall.erasure import files, identifiers, leftovers, reach, records
from recall.erasure.removal import Removal, paced
from recall.erasure.subjects import Subject, subject_of
from recall.models import Correction, Erasure, Observation, Requested, Session
from recall.search import caches
from recall.store import capture, compaction

State, Kind = Erasure.State, Erasure.Kind

_HIDDEN_ON_REQUEST = Exists(
    Requested.objects.filter(observation=OuterRef("pk"), hides=True).exclude(erasure__state=State.DECLINED)
)
_one_at_a_time = threading.Lock()


def request(subject: Subject, *, by: str, keep_replies: bool = False, reference: str = "") -> Erasure:
    """Ask for an erasure, or give the same request if it is waiting. Nothing is touched until it is confirmed."""
    same = {"kind": subject.kind, "subject": subject.name, "state": State.REQUESTED}
    with transaction.atomic():
        if subject.kind != Kind.OWN:
            Agent.objects.select_for_update(no_key=True).get(pk=subject.agent.pk)
            if waiting := subject.agent.erasures.filter(**same).first():
                waiting.reference = waiting.reference or reference
                waiting.save(update_fields=["reference"])
                return waiting
        erasure = subject.agent.erasures.create(
            **same,
            realm=subject.realm,
            fingerprint="" if subject.kind == Kind.OWN else Erasure.fingerprint_of(subject.name),
            keep_replies=keep_replies,
            reference=reference,
            requested_by=by[:200],
        )
        Requested.objects.bulk_create((Requested(erasure=erasure, observation_id=pk) for pk in subject.ids), 1000)
    return erasure


def hide(erasure: Erasure, ids: Collection[int]) -> None:
    """Keep memories from recall while the request waits. Their echoes follow by themselves."""
    shown = []
    for some in batches(ids):
        rows = Observation.objects.filter(pk__in=some).values_list("pk", "muted", _HIDDEN_ON_REQUEST)
        # What an operator had hidden stays hidden if the request is declined.
        ours = [Requested(erasure=erasure, observation_id=pk, hides=asked or not muted) for pk, muted, asked in rows]
        erasure.requested.filter(observation__in=some).delete()
        Requested.objects.bulk_create(ours)
        shown += [pk for pk, muted, _ in rows if not muted]
    _mute(shown, True, by=erasure.requested_by)


def decline(erasure: Erasure, *, by: str) -> bool:
    """Bring back what the request has kept from recall, unless another request wants it too."""
    with transaction.atomic():
        decision = {"decided_by": by, "finished_at": timezone.now(), "subject": ""}
        if not _advance(erasure, State.REQUESTED, State.DECLINED, **decision):
            return False
        hidden = Observation.objects.filter(requests__erasure=erasure, requests__hides=True, muted=True)
        _mute(list(hidden.exclude(_HIDDEN_ON_REQUEST).values_list("pk", flat=True)), False, by=by)
    return True


def confirm(erasure: Erasure, plan: reach.Plan, *, by: str) -> bool:
    """The point of no return: from here a running server finishes it. False if it was already decided."""
    decision = {"decided_by": by[:200], "counts": asdict(plan.counts), "keep_replies": plan.keep_replies}
    left = {"left_ids": plan.left_ids, "elsewhere": plan.elsewhere or None}
    return _advance(erasure, State.REQUESTED, State.ERASING, **decision, **left)


def finish(erasure: Erasure) -> None:
    """Carry out a confirmed erasure. It is then done, or says in `clear_at` when the files will be cleared."""
    resume()
    erasure.refresh_from_db()


def erase_now(subject: Subject, *, by: str, keep_replies: bool = False) -> None:
    """For a request from a chat, which waits neither for an operator nor for a large store's files."""
    with capacity.waiting():
        plan = reach.plan(subject, keep_replies=keep_replies)
        with transaction.atomic():
            erasure = request(subject, by=by)
            confirm(erasure, plan, by=by)
            Erasure.objects.filter(pk=erasure.pk).update(clear_at=(due := files.due(by_operator=False)))
        _erase(erasure)
        if due <= timezone.now():
            resume()


def forget(memory: Observation, *, by: str) -> None:
    """An agent's delete of one of its own saves, which leaves the replies."""
    erase_now(Subject(memory.agent, Kind.OWN, "", ids=[memory.pk]), by=by, keep_replies=True)


def resume() -> None:
    """Finish whatever is confirmed, and clear the files once for all of it. A running server calls this by itself."""
    compaction.catch_up()  # Reads that are not yet on record show where the words went.
    with _one_at_a_time:
        for erasure in list(Erasure.objects.filter(state=State.ERASING).exclude(kind=Kind.EXPIRED)):
            _erase(erasure)
        if (met := Erasure.objects.filter(state=State.REQUESTED, kind=Kind.OWN, requested=None)).exists():
            met.update(state=State.DONE, subject="", finished_at=timezone.now())
        files.clear_if_due()


def subject_for(erasure: Erasure) -> Subject:
    if erasure.kind == Kind.OWN:
        ids = list(erasure.requested.order_by("observation_id").values_list("observation", flat=True))
        return Subject(erasure.agent, erasure.kind, erasure.subject, ids=ids)
    return subject_of(erasure.agent, erasure.kind, erasure.subject)


def remove(subject: Subject, *, keep_replies: bool = False) -> None:
    """Delete the subject's rows, and who it was. Call it where nothing new can come, or again afterwards."""
    _sweep(subject, keep_replies)
    identifiers.forget(subject)


def _erase(erasure: Erasure) -> None:
    erasure.refresh_from_db()
    if erasure.state != State.ERASING:
        return
    _sweep(subject_for(erasure), erasure.keep_replies)
    due = erasure.clear_at or files.due(by_operator=True)
    with transaction.atomic():
        if not Erasure.objects.select_for_update().filter(pk=erasure.pk, state=State.ERASING).exists():
            return  # Another process has finished it.
        # The second sweep finds only what came during the first, and nothing can come between it and the end.
        subject = subject_for(erasure)
        list(Session.objects.filter(chat__in=subject.chats).select_for_update(no_key=True).order_by("pk").values("pk"))
        remove(subject, keep_replies=erasure.keep_replies)
        if subject.people or subject.chats:
            leftovers.let_go()
        name = erasure.subject if erasure.kind == Kind.MEMORY else ""
        _advance(erasure, State.ERASING, State.PURGING, subject=name, clear_at=due)
    caches.purge()


def _sweep(subject: Subject, keep_replies: bool) -> None:
    own, turn_ids = reach.with_offspring(subject.memory_ids()), subject.turn_ids()
    removal = Removal(subject.agent, sources=() if keep_replies else set(own))
    # Each memory goes before the one that led to it, so that a kill never breaks the trail.
    removal.remove(reversed(own if keep_replies else own + reach.echoes_of(own)))
    for turns in paced(turn_ids):
        with transaction.atomic():
            records.scrub(turns, whole=True)
    for reads in paced(subject.read_ids()):
        with transaction.atomic():
            records.scrub_reads(reads)


def _mute(ids: list[int], muted: bool, *, by: str) -> None:
    Correction.objects.bulk_create(Correction(observation_id=pk, before={"muted": not muted}, author=by) for pk in ids)
    capture.set_muted(ids, muted)


def _advance(erasure: Erasure, before: str, after: str, **fields: object) -> bool:
    moved = Erasure.objects.filter(pk=erasure.pk, state=before).update(state=after, **fields)
    erasure.refresh_from_db()
    return bool(moved)
