"""What the tables of turns and memories load for each row."""

from django.db.models import OuterRef, QuerySet, Subquery
from django.db.models.aggregates import Count
from django.db.models.functions import Left

from recall.models import Observation, Recalled, Turn
from recall.record import INJECTED

EXCERPT = 200


def turn_rows(turns: QuerySet[Turn]) -> QuerySet[Turn]:
    """For `audit/turn_table.html`."""
    used = Recalled.objects.filter(turn=OuterRef("pk"), lane__in=INJECTED).order_by().values("turn")
    return (
        turns.select_related("agent", "chat", "review")
        .defer("context", "detail")
        .annotate(
            excerpt=Left("message__content", EXCERPT), used=Subquery(used.annotate(count=Count("*")).values("count"))
        )
    )


def memory_rows(memories: QuerySet[Observation]) -> QuerySet[Observation]:
    """For `audit/memory_table.html`."""
    return memories.select_related("agent", "session__chat").defer("content").annotate(excerpt=Left("content", EXCERPT))
