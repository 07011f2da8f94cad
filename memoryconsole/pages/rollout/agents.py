"""The list of agents, and the global switch."""

import re

from django.contrib import messages
from django.db.models import Count, Exists, OuterRef, Q, Subquery
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from memoryconsole.access.roles import Request, Role, requires
from memoryconsole.models import Activity
from memoryconsole.pages.paging import paginate
from memoryconsole.pages.rollout.workspace import real_agents, typed
from policies.agents import agent_named
from policies.chats import AGENT_NAME
from policies.models import Draft, PolicyVersion, Shutoff
from recall.rollout import roster
from recall.rollout.standing import Level


@requires(Role.SUPPORT)
def agents(request: Request) -> HttpResponse:
    latest = PolicyVersion.objects.filter(agent=OuterRef("pk"), number=OuterRef("version"))
    rows = real_agents().annotate(
        changed_at=Subquery(latest.values("created_at")),
        changed_by=Subquery(latest.values("author")),
        drafted=Exists(Draft.objects.filter(agent=OuterRef("pk"), author=request.user.get_username())),
    )
    page = paginate(request, rows)
    chats = roster.seen().filter(agent__in=page.rows).values_list("agent").annotate(Count("pk"))
    levels = roster.levels(page.rows)
    seen, live, limited = (dict(chats.filter(each)) for each in (Q(), levels[Level.FULL], levels[Level.PART]))
    for agent in page.rows:
        agent.seen, agent.live, agent.limited = (counts.get(agent.pk, 0) for counts in (seen, live, limited))
    return render(request, "rollout/agents.html", {"page": page})


@requires(Role.OPERATOR)
@require_POST
def add(request: Request) -> HttpResponse:
    name = typed(request, "name").lower()
    if not re.fullmatch(AGENT_NAME, name):
        messages.error(request, "An agent's name is up to 64 letters, digits, dots, dashes and underscores.")
        return redirect("agents")
    if not real_agents().filter(name=name).exists():
        Activity.log(request.user, "Added an agent", agent=agent_named(name))
    return redirect("agent", name)


@requires(Role.OPERATOR)
@require_POST
def switch(request: Request) -> HttpResponse:
    wanted = typed(request, "memory")
    if wanted == "off" and not Shutoff.objects.exists():
        Shutoff.objects.create(author=request.user.get_username())
        Activity.log(request.user, "Switched memory off everywhere")
    elif wanted == "on" and Shutoff.objects.all().delete()[0]:
        Activity.log(request.user, "Switched memory back on")
        messages.success(request, "Memory is on again. Each agent follows its own policy.")
    return redirect("agents")
