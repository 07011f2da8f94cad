"""Where somebody's words went."""

from typing import Any

from django.db.models import Count, Max, Q, QuerySet
from django.db.models.expressions import F

from recall.erasure.subjects import Subject, written_by
from recall.models import Lane, Recalled
from recall.store.planner import unindexed


def beyond(person: Subject) -> QuerySet[Recalled, dict[str, Any]]:
    """For each of their memories, the other people and chats whose turns got it, newest first."""
    reached = Recalled.objects.filter(
        unindexed(~Q(lane=Lane.CONSULTED), turn__shadow=False, turn__realm=""),
        observation__in=written_by(person.agent, person.people).values("pk"),
    )
    to_themselves = Q(turn__person__in=person.people) & (
        Q(turn__chat__in=person.chats) | Q(turn__chat=F("observation__session__chat"))
    )
    return (
        reached.exclude(to_themselves)
        .values(memory=F("observation"), chat=F("turn__chat"), reader=F("turn__person"))
        .annotate(times=Count("turn", distinct=True), last=Max("turn__recorded_at"))
        .order_by("-last", "memory")
    )
