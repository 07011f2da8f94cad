"""How an agent's memory has been doing."""

from typing import Any

from django.db.models import OuterRef, Subquery
from django.http import HttpResponse
from django.shortcuts import render

from memoryconsole.access.roles import Request, Role, requires
from memoryconsole.pages.audit.rows import memory_rows
from memoryconsole.pages.rollout.charts import Plot
from memoryconsole.pages.rollout.workspace import real_agents, typed
from recall.models import Lane, Observation, Outcome, Turn
from recall.store import statistics

SPANS = {"1": "24 hours", "7": "7 days", "30": "30 days", "90": "90 days"}


@requires(Role.SUPPORT)
def overview(request: Request) -> HttpResponse:
    latest = Turn.objects.filter(agent=OuterRef("pk"), realm="").order_by("-recorded_at").values("recorded_at")[:1]
    agents = list(real_agents().annotate(latest=Subquery(latest)))
    days = typed(request, "days") if typed(request, "days") in SPANS else "30"
    context: dict[str, Any] = {"agents": agents, "spans": SPANS, "days": days}
    asked = typed(request, "agent").lower()
    choices = [agent for agent in agents if asked in ("", agent.name)]
    if agent := max(choices, key=lambda each: each.latest.timestamp() if each.latest else 0, default=None):
        series = statistics.of_agent(agent, statistics.edges(int(days)))
        plot = Plot(series, agent, {"agent": agent.name})
        context |= {"agent": agent, "any": series.whole.counts["turns"], "cut": series.memories_cut}
        context |= {"figures": _figures(plot), "memories": _most_recalled(plot)}
        context["charts"] = [plot.outcomes(), plot.reasons(), plot.latency(), plot.size()]
    return render(request, "rollout/overview.html", context)


def _figures(plot: Plot) -> list[tuple[str, int, str, str]]:
    whole = plot.series.whole
    figures: list[tuple[str, str, dict[str, Any]]] = [
        ("Turns", "turns", {}),
        ("Recalled", f"injected:{Outcome.DEEP_HIT}", {"outcome": Outcome.DEEP_HIT, "injected": 1}),
        ("With pointers", f"injected:{Lane.POINTER}", {"lane": Lane.POINTER, "injected": 1}),
        ("With profile", f"injected:{Lane.PROFILE}", {"lane": Lane.PROFILE, "injected": 1}),
        ("In shadow", "shadow", {"shadow": 1}),
        ("Skipped", Outcome.SKIPPED, {"outcome": Outcome.SKIPPED}),
        ("Unavailable", Outcome.UNAVAILABLE, {"outcome": Outcome.UNAVAILABLE}),
    ]
    total = whole.counts["turns"] or 1
    return [
        (label, whole.counts[key], f"{whole.counts[key] / total:.0%}" if filters else "", plot.link(whole, **filters))
        for label, key, filters in figures
    ]


def _most_recalled(plot: Plot) -> list[tuple[Observation, int, str]]:
    counts = dict(plot.series.memories.most_common(100))  # Some may have been erased since.
    alive = sorted(Observation.objects.filter(pk__in=counts).values_list("pk", flat=True), key=lambda pk: -counts[pk])
    rows = memory_rows(Observation.objects.all()).in_bulk(alive[:8])
    return [
        (rows[pk], counts[pk], plot.link(plot.series.whole, memory=pk, found_by_recall=1, injected=1))
        for pk in alive[:8]
        if pk in rows
    ]
