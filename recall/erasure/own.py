"""What people and their agents may forget without an operator."""

from collections.abc import Collection

from django.db import transaction
from django.db.models import Q, QuerySet

from policies.people import identities
from recall import erasure
from recall.erasure import reach
from recall.erasure.subjects import Subject
from recall.models import SHARED, Erasure, Observation
from recall.store.caller import Caller
from recall.store.planner import unindexed
from recall.store.scope import pool_of


def memories(caller: Caller) -> QuerySet[Observation]:
    """The asker's messages and notes and the replies to them, hidden ones too; in a group, those of that group.

    The gate is not asked, so that somebody who has paused memory can still forget.
    """
    if not (caller.agent.pk and (caller.person or (caller.session and caller.chat.private))):
        return Observation.objects.none()
    found = Observation.objects.filter(unindexed(agent=caller.agent, realm=caller.realm)).exclude(pool=SHARED)
    if not caller.person:
        return found.filter(session=caller.session, person="")
    people = [caller.person] if caller.realm or not caller.chat.private else identities(caller.agent, caller.person)
    found = found.filter(person__in=people).exclude(person="")
    if caller.chat.private:
        return found
    return found.filter(pool=pool) if (pool := pool_of(caller.chat)) else found.filter(session__in=[caller.session])


def erase(caller: Caller, memory_id: int | None = None, *, by: str) -> int:
    """Erase one of the asker's own memories, or all, with what came from them. Says how many of theirs there were."""
    found = memories(caller)
    if memory_id is not None:  # An id reaches no group from a private chat, as in recall.
        found = found.filter(Q(private=True) if caller.chat.private else Q(), pk=memory_id)
    if ids := list(found.values_list("pk", flat=True)):
        erasure.erase_now(_subject(caller, ids), by=by)
    return len(ids)


def withhold(caller: Caller, ids: Collection[int]) -> Erasure:
    """Keep memories from recall at once, with what came from them, and ask an operator to erase them."""
    with transaction.atomic():
        row = erasure.request(_subject(caller, ids), by="the person")
        erasure.hide(row, reach.with_offspring(ids))
    return row


def _subject(caller: Caller, ids: Collection[int]) -> Subject:
    return Subject(
        caller.agent, Erasure.Kind.OWN, "" if caller.realm else caller.person, ids=sorted(ids), realm=caller.realm
    )
