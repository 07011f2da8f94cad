"""What a person, or their agent for them, may see and erase of what is remembered about them."""

from django.db.models import QuerySet

from policies.people import identities
from recall.erasure import own as erasable
from recall.models import Observation
from recall.store.caller import Caller
from recall.store.scope import Scope
from recall.turn import lookup
from recall.turn.profile import Statement, statements


def profile(caller: Caller) -> list[Statement]:
    found = statements_in(caller, caller.scope)
    lookup.note_spans(caller, [(each.memory, each.start, each.text) for each in found])
    return found


def memories(caller: Caller, *, limit: int = 50, before: int | None = None) -> list[Observation]:
    """Their messages and notes and the replies to them, the last stored first."""
    found = memories_in(caller, caller.scope)
    return lookup.note_read(caller, (found if before is None else found.filter(pk__lt=before))[:limit])


def forget(caller: Caller, memory_id: int) -> bool:
    """Erase a memory for an agent, in a paused chat too. False if it is not the asker's own."""
    if not caller.verdict.admitted_but_for_pauses or Observation.objects.filter(pk=memory_id, trusted=True).exists():
        return False
    return bool(erase(caller, memory_id, by="the agent, for the person"))


def erase(caller: Caller, memory_id: int | None, *, by: str) -> int:
    """Erase one memory of theirs, or all, and say how many."""
    if caller.visit:
        caller.open_session()
    return erasable.erase(caller, memory_id, by=by)


def statements_in(caller: Caller, scope: Scope) -> list[Statement]:
    if scope.agent_id is None or not (caller.person or caller.chat.private):
        return []
    linked = caller.person and not caller.realm
    return statements(scope, identities(caller.agent, caller.person) if linked else [caller.person])


def memories_in(caller: Caller, scope: Scope) -> QuerySet[Observation]:
    return (everything(caller) & scope.observations(few=True)).order_by("-pk")


def everything(caller: Caller) -> QuerySet[Observation]:
    """All that they may erase from here, with what they said before they signed in."""
    theirs = erasable.memories(caller)
    return theirs | caller.visit.observations.all() if caller.visit else theirs
