"""Sessions and their transcripts."""

from django.db.models import Max, Min, Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from memoryconsole.access.roles import Request, Role, requires
from memoryconsole.pages.audit.filters import SessionFilters
from memoryconsole.pages.audit.rows import page_of, session_rows
from recall.models import Observation, Revision, Session, Turn

PAGE = 50


@requires(Role.SUPPORT)
def sessions(request: Request) -> HttpResponse:
    filters = SessionFilters(request.GET)
    context = {"filters": filters, "page": page_of(request, filters.found(), session_rows)}
    return render(request, "audit/sessions.html", context, status=400 if filters.errors else 200)


@requires(Role.SUPPORT)
def session(request: Request, pk: int) -> HttpResponse:
    shown = get_object_or_404(Session.objects.select_related("chat__agent"), pk=pk)
    page = page_of(request, shown.observations.order_by("at", "pk"), lambda rows: rows, PAGE)
    turns = {turn.message_id: turn for turn in Turn.objects.filter(message__in=page.rows).defer("detail")}
    edits = Revision.objects.filter(observation__in=page.rows).values("observation").annotate(Min("pk"), Max("pk"))
    ends = {each["observation"]: (each["pk__min"], each["pk__max"]) for each in edits}
    revisions = Revision.objects.in_bulk({pk for pair in ends.values() for pk in pair})
    lines = [(memory, turns.get(memory.pk), *map(revisions.get, ends.get(memory.pk, (0, 0)))) for memory in page.rows]
    return render(request, "audit/session.html", {"session": shown, "page": page, "lines": lines})


@requires(Role.SUPPORT)
def in_session(request: Request, pk: int) -> HttpResponse:
    """Go to a memory's place in its transcript."""
    memory = get_object_or_404(Observation, pk=pk, session__isnull=False)
    earlier = Observation.objects.filter(Q(at__lt=memory.at) | Q(at=memory.at, pk__lt=pk), session=memory.session_id)
    page = {"page": earlier.count() // PAGE + 1}
    return redirect(reverse("session", args=[memory.session_id], query=page, fragment=f"memory-{pk}"))
