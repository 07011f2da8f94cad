"""One chat: its checks, its people and its turns."""

from collections import Counter

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from memoryconsole.access.roles import Request, Role, requires
from memoryconsole.pages.audit.rows import turn_rows
from memoryconsole.pages.rollout import charts
from memoryconsole.pages.rollout.explain import finding
from policies.gate import rollout_bucket
from policies.models import Chat
from recall.models import Turn
from recall.rollout import roster
from recall.store import statistics

CHARTED = 3000  # The latest turns, which are counted on the spot.
DAYS = 30


@requires(Role.SUPPORT)
def chat(request: Request, pk: int) -> HttpResponse:
    row = get_object_or_404(Chat.objects.select_related("agent"), pk=pk, realm="")
    standing, newest = roster.standings([row])[0][1], row.turns.order_by("-pk")
    recent = Turn.objects.filter(pk__in=newest.values("pk")[:CHARTED])
    bounds = statistics.edges(DAYS)
    # A period that reaches back past the latest turns would be counted short.
    if cut := newest.values_list("recorded_at", flat=True)[CHARTED : CHARTED + 1].first():
        bounds = [bound for bound in bounds if bound > cut]
        if len(bounds) < 3:
            bounds = [bound for bound in statistics.edges(2) if bound > cut]
    series = statistics.of_turns(recent, bounds) if len(bounds) > 1 else None
    people = Counter(newest.values_list("person", flat=True)[:500])
    context = {
        "chat": row,
        "standing": standing,
        "finding": finding(row.agent, standing, row),
        "chart": series and charts.Plot(series, row.agent, {"chat": row.pk}).outcomes(),
        "since": bounds[0],
        "turns": turn_rows(newest)[:15],
        "people": [person for person, _ in people.most_common(12) if person] or [*filter(None, [row.person])],
        "sessions": row.sessions.order_by("-paused", "-pk")[:8],
        "percent": rollout_bucket(row.agent.name, row.resolved) + 1,
    }
    return render(request, "rollout/chat.html", context)
