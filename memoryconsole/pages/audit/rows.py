"""What the tables of turns, memories and sessions load for each row."""

from collections.abc import Callable
from typing import TypeVar

from django.db.models import Count, Model, OuterRef, QuerySet, Subquery, TextField, Value
from django.db.models.functions import Coalesce, Left, NullIf
from django.http import HttpRequest

from memoryconsole.pages.paging import Page, paginate
from recall.audit import directory, reviews
from recall.models import INJECTED, Observation, Recalled, Revision, Session, Turn

EXCERPT = 200
M = TypeVar("M", bound=Model)


def turn_rows(turns: QuerySet[Turn]) -> QuerySet[Turn]:
    """For `audit/turn_table.html`."""
    used = Recalled.objects.filter(turn=OuterRef("pk"), lane__in=INJECTED).order_by().values("turn")
    as_sent = Revision.objects.filter(observation=OuterRef("message"), replaced_at__gt=OuterRef("recorded_at"))
    return (
        turns.select_related("agent", "chat")
        .defer("detail")
        .annotate(
            excerpt=Left(Coalesce(Subquery(as_sent.order_by("pk").values("content")[:1]), "message__content"), EXCERPT),
            speaker=Coalesce(NullIf("message__speaker", Value("", TextField())), directory.name_in_chat()),
            verdict=Subquery(reviews.gravest_first().filter(turn=OuterRef("pk")).values("verdict")[:1]),
            used=Subquery(used.annotate(count=Count("observation", distinct=True)).values("count")),
        )
    )


def memory_rows(memories: QuerySet[Observation]) -> QuerySet[Observation]:
    """For `audit/memory_table.html`."""
    return memories.select_related("agent", "session__chat").defer("content").annotate(excerpt=Left("content", EXCERPT))


def session_rows(sessions: QuerySet[Session]) -> QuerySet[Session]:
    """For `audit/session_table.html`."""
    inside = Observation.objects.filter(session=OuterRef("pk")).order_by()
    return sessions.select_related("chat__agent").annotate(
        size=Subquery(inside.values("session").annotate(count=Count("*")).values("count")),
        opening=Subquery(inside.order_by("pk").values(text=Left("content", EXCERPT))[:1]),
    )


def loaded(ids: list[int], rows: QuerySet[M]) -> list[M]:
    """Rows in the order of `ids`. A list finds its ids first, which an index can often do alone."""
    found = rows.in_bulk(ids)
    return [found[pk] for pk in ids if pk in found]


def page_of(
    request: HttpRequest, found: QuerySet[M], rows: Callable[[QuerySet[M]], QuerySet[M]], size: int = 50
) -> Page:
    page = paginate(request, found.values_list("pk", flat=True), size)
    page.rows = loaded(page.rows, rows(found.model._default_manager.all()))
    return page


def first(count: int, found: QuerySet[M], rows: Callable[[QuerySet[M]], QuerySet[M]]) -> list[M]:
    return loaded(list(found.values_list("pk", flat=True)[:count]), rows(found.model._default_manager.all()))
