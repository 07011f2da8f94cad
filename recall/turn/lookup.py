"""The reads that an agent makes by itself, through any door."""

from datetime import datetime
from typing import NamedTuple

from django.db.models import Q
from django.utils import timezone

from recall.models import Observation
from recall.search import search
from recall.search.results import Cut, Hit
from recall.store import capture, index
from recall.store.caller import Caller
from recall.turn import record

_WIDE = 200


class Timeline(NamedTuple):
    before: list[Observation]
    focus: Observation
    after: list[Observation]
    total: int


def find(caller: Caller, query: str, *, limit: int = 10, at: datetime | None = None, deep: bool = False) -> list[Hit]:
    query = capture.clean(query)
    if not (caller.verdict.recalling and caller.agent.pk and any(map(str.isalnum, query))):
        return []
    ranking = search(caller.scope, query, at=at or timezone.now(), zone=caller.policy.zone, limit=limit, deep=deep)
    return ranking.hits[:limit]


def find_among(caller: Caller, query: str, among: Q, *, limit: int) -> list[Hit]:
    """`find`, narrowed to the memories that meet a condition."""
    if not among:
        return find(caller, query, limit=limit)
    for width in (limit, max(limit, _WIDE)):
        ranked = find(caller, query, limit=width)
        ids = [hit.observation.pk for hit in ranked]
        kept = set(Observation.objects.filter(among, pk__in=ids).values_list("pk", flat=True))
        hits = [hit for hit in ranked if hit.observation.pk in kept]
        if len(hits) >= limit or len(ranked) < width:
            return hits[:limit]
    # Other memories fill the ranking. The wanted ones that hold every word must be found all the same.
    wanted = caller.scope.observations().filter(among).exclude(pk__in=kept)
    rest = index.containing(wanted, capture.clean(query)).order_by("-pk")[: limit - len(hits)]
    return hits + [Hit(memory, ranked[-1].score, memory.content[:300], cut=Cut.LOW_SCORE) for memory in rest]


def fetch(caller: Caller, memory_id: int) -> Observation | None:
    if memory := caller.scope.observations().filter(pk=memory_id).first():
        record.note_fetch(caller, memory)
    return memory


def recent(caller: Caller, among: Q, *, limit: int) -> list[Observation]:
    return list(caller.scope.observations().filter(among).order_by("-at", "-pk")[:limit])


def timeline(caller: Caller, memory_id: int, *, before: int, after: int) -> Timeline | None:
    """A memory with those around it in its session."""
    if not (focus := fetch(caller, memory_id)):
        return None
    around = caller.scope.observations().filter(session_key=focus.session_key, session=focus.session_id)
    earlier = Q(at__lt=focus.at) | Q(at=focus.at, pk__lt=focus.pk)
    return Timeline(
        list(around.filter(earlier).order_by("-at", "-pk")[:before])[::-1],
        focus,
        list(around.exclude(earlier | Q(pk=focus.pk)).order_by("at", "pk")[:after]),
        around.count(),
    )
