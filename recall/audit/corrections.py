"""What an operator can do to a memory, short of erasing it."""

from copy import copy
from datetime import datetime
from typing import Any

from django.db import transaction

from recall.erasure.reach import note_key
from recall.models import SHARED, Observation
from recall.store import capture
from recall.store.scope import person_pool, pool_of

_STEERING = ("muted", "pool", "trusted", "triggers")


def correct(memory: Observation, *, by: str, **fields: Any) -> Observation:
    with transaction.atomic():
        changed = capture.revise(memory, by=by, **fields)
        before = {name: getattr(memory, name) for name in _STEERING if getattr(memory, name) != getattr(changed, name)}
        if before:
            changed.corrections.create(before=before, author=by)
    return changed


def as_it_stood(memory: Observation, moment: datetime) -> Observation:
    """A copy with every later correction undone. It must not be saved."""
    then = copy(memory)
    for correction in memory.corrections.filter(at__gt=moment).order_by("-pk"):
        vars(then).update(correction.before)
    return then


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
        capture.store([note])
    return note
