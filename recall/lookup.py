"""The reads that an agent makes by itself, through any door."""

from datetime import datetime

from django.utils import timezone

from recall import capture, record
from recall.caller import Caller
from recall.models import Observation
from recall.search import search
from recall.search.results import Hit


def find(caller: Caller, query: str, *, limit: int = 10, at: datetime | None = None, deep: bool = False) -> list[Hit]:
    query = capture.clean(query)
    if not (caller.verdict.recalling and caller.agent.pk and any(map(str.isalnum, query))):
        return []
    ranking = search(caller.scope, query, at=at or timezone.now(), zone=caller.policy.zone, limit=limit, deep=deep)
    return ranking.hits[:limit]


def fetch(caller: Caller, memory_id: int) -> Observation | None:
    if memory := caller.scope.observations().filter(pk=memory_id).first():
        record.note_fetch(caller, memory)
    return memory
