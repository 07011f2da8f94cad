"""Saving notes, and updating them under their topic keys."""

from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from policies.models import Agent
from recall.models import MESSAGE_TYPES, SHARED, Observation, Recalled
from recall.store import index
from recall.store.caller import Caller
from recall.store.capture.writes import draft, lock, revise, storable, store
from recall.store.scope import pool_of
from recall.text.redaction import redact


def note(
    caller: Caller, *among: Q, type: str, topic_key: str = "", project: str = "", **fields: Any
) -> Observation | None:
    """Save a note with its chat's scope, or update the writer's own under that topic key, if it is `among` these."""
    if not (caller.capturing if type in MESSAGE_TYPES.values() else caller.verdict.admitted):
        return None
    session = caller.open_session()
    topic_key = redact(topic_key)
    new = draft(session, person=caller.person, type=type, topic_key=topic_key, project=project, **fields)
    if not new.content:
        return None  # It held only injected memory, and must not blank the note under its topic key.
    with transaction.atomic():
        lock(session)
        stored = writable(caller, topic_key=topic_key).filter(*among, project=new.project).last() if topic_key else None
        if stored is None:
            new.key = new.key or Observation.unique_key()
            store([new])
            return new
        if stored.is_message and stored.content != new.content:
            return _supersede(stored, new)
        return revise(stored, by=caller.person, type=type, **fields)


def writable(caller: Caller, *, muted: bool = False, topic_key: str = "") -> QuerySet[Observation]:
    """What a gateway may change: the caller's own saves, unless an operator has shared or trusted them."""
    own = caller.reach.observations(muted=muted, few=bool(topic_key))
    own = own.filter(person=caller.person, trusted=False).exclude(pool=SHARED)
    if topic_key:
        own = own.filter(~Q(topic_key=""), topic_key=topic_key)  # As its index has it.
    if caller.person:
        return own.filter(pool=pool_of(caller.chat))
    return own.filter(session=caller.session) if caller.session else own.none()


def shared_note(agent: Agent, **fields: Any) -> Observation:
    """An operator's note for every chat of the agent."""
    new = Observation(agent=agent, pool=SHARED, **{"key": Observation.unique_key()} | storable(fields))
    store([new])
    return new


def _supersede(stored: Observation, new: Observation) -> Observation:
    """Put a new message under a topic key, and keep the one that was there searchable."""
    Recalled.objects.freeze(stored)
    index.remove([stored.pk])
    new.pk, new.key, new.stored_at, new.edited_at = stored.pk, stored.key, stored.stored_at, timezone.now()
    new.save()
    stored.pk, stored.key, stored.topic_key, stored.earlier_of = None, Observation.unique_key(), "", new
    store([stored])
    # Whatever holds the earlier words follows them, so that erasing either message reaches just its own copies.
    new.recalls.update(observation=stored)
    new.revisions.update(observation=stored)
    index.add([new])
    return new
