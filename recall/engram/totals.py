"""How much a key can see. Counting a million rows takes most of a second, so the older ones are counted once."""

import hashlib
from typing import NamedTuple

from django.core.cache import cache
from django.db.models import Count, Max, QuerySet

from recall.engram import Holder, sessions
from recall.models import Erasure, Observation

ALWAYS_COUNTED = 5000  # The newest ids. An operator's edit of an older memory's type may take KEPT_SECONDS to show.
KEPT_SECONDS = 600


class Totals(NamedTuple):
    total_sessions: int
    total_observations: int
    total_prompts: int
    projects: list[str]


def of(holder: Holder) -> Totals:
    scope = holder.caller.scope
    if not (older := cache.get(name := _name_of_state(holder))):
        last = (Observation.objects.aggregate(last=Max("pk"))["last"] or 0) - ALWAYS_COUNTED
        older = last, *_counted(scope.observations().filter(pk__lte=last))
        cache.set(name, older, KEPT_SECONDS)
    last, observations, prompts = older
    newer = _counted(scope.observations(few=True).filter(pk__gt=last))
    projects = sorted(scope.observations().exclude(project="").values_list("project", flat=True).distinct())
    return Totals(sessions.visible(holder).count(), observations + newer[0], prompts + newer[1], projects)


def _counted(memories: QuerySet[Observation]) -> tuple[int, int]:
    counts = memories.aggregate(a=Count("pk", filter=sessions.OBSERVATIONS), b=Count("pk", filter=sessions.PROMPTS))
    return counts["a"], counts["b"]


def _name_of_state(holder: Holder) -> str:
    """It changes with whatever takes old memories out of a scope or into it."""
    muted = Observation.objects.filter(muted=True).aggregate(Count("pk"), Max("pk"))
    erased = Erasure.objects.aggregate(Count("pk"), Max("finished_at"))
    state = holder.caller.scope, holder.caller.policy.denied_chat_ids, muted, erased
    return f"totals:{hashlib.sha256(repr(state).encode()).hexdigest()}"
