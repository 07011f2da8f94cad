"""What an operator can do to a memory, short of erasing it."""

import hashlib
from copy import copy
from datetime import datetime
from typing import Any

from django.db import transaction

from recall.erasure.reach import note_key
from recall.models import SHARED, Erasure, Observation
from recall.store import capture
from recall.store.scope import person_pool, pool_of

_STEERING = ("muted", "pool", "trusted", "triggers")


class Stale(Exception):
    """Somebody else was first. `memory` is what they left."""

    def __init__(self, memory: Observation) -> None:
        self.memory = memory


def stamp_of(memory: Observation) -> str:
    """Changes along with anything that an edit can replace."""
    editable = memory.content, memory.title, memory.type, memory.trusted, memory.triggers
    return hashlib.sha256(repr(editable).encode()).hexdigest()


def correct(memory: Observation, *, by: str, seen: str = "", **fields: Any) -> bool:
    """Whether anything changed. Raises Stale unless the memory still has the stamp that was `seen`."""
    with transaction.atomic():
        current = Observation.objects.select_for_update().get(pk=memory.pk)
        changed = capture.revise(current, by=by, **fields)
        before = {name: getattr(current, name) for name in fields if getattr(current, name) != getattr(changed, name)}
        if before and seen not in ("", stamp_of(current)):
            raise Stale(current)
        if steered := {name: before[name] for name in _STEERING if name in before}:
            changed.corrections.create(before=steered, author=by)
    return bool(before)


def as_it_stood(memory: Observation, moment: datetime) -> Observation:
    """A copy with every later correction undone. It must not be saved."""
    then = copy(memory)
    for correction in memory.corrections.filter(at__gt=moment).order_by("-pk"):
        vars(then).update(correction.before)
    return then


def request_hiding(memory: Observation, moment: datetime) -> Erasure | None:
    """The forget request that kept a memory from recall then, or the one that it echoes."""
    about = {"requested__observation__in": [memory.pk, memory.echo_of_id or 0], "requested__hides": True}
    return Erasure.objects.filter(**about, requested_at__lte=moment).exclude(finished_at__lte=moment).first()


def own_pool(note: Observation) -> str | None:
    """Where a shared note goes back to. None if it was written for everybody."""
    if note.session:
        return pool_of(note.session.chat.resolved)
    return person_pool(note.person) if note.person else None


def note_made_from(message: Observation) -> Observation | None:
    return Observation.objects.filter(session=message.session, key=note_key(message.key), person=message.person).first()


def make_note(message: Observation, *, shared: bool, **fields: Any) -> Observation:
    """A trusted note beside a message, which stays in its transcript. Erasing the message erases the note too."""
    assert message.session
    note = capture.draft(message.session, person=message.person, key=note_key(message.key), trusted=True, **fields)
    note.pool = SHARED if shared else note.pool
    with transaction.atomic():
        Observation.objects.select_for_update().get(pk=message.pk)  # It may have been erased since it was read.
        if made := note_made_from(message):
            raise Stale(made)
        capture.store([note])
    return note
