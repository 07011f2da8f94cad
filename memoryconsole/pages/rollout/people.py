"""Linking identities as one person, and parting them again."""

from typing import Any
from urllib.parse import urlencode

from django.contrib import messages
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import redirect

from memoryconsole.access.roles import Request, Role, requires
from memoryconsole.models import Activity, digest_of
from memoryconsole.pages.once import once
from memoryconsole.pages.paging import paginate
from memoryconsole.pages.rollout.workspace import Workspace, typed
from policies import people
from policies.models import Agent
from recall.models import Observation
from recall.rollout import roster
from recall.store.planner import unindexed


@requires(Role.SUPPORT)
@once()
def links(request: Request, name: str) -> HttpResponse:
    space = Workspace.open(request, name)
    agent = space.agent
    person, other, leaving, error = "", "", "", ""
    try:
        person, other, leaving = (_identity(typed(request, field)) for field in ("person", "other", "unlink"))
    except ValueError as problem:
        person, other, error = typed(request, "person"), typed(request, "other"), str(problem)
    error = error or _refusal(agent, person, other, leaving)
    joined = digest_of(repr(people.joined(agent, person, other)))
    if request.method == "POST" and not error and (leaving or (person and other)):
        if not leaving and request.POST.get("joined", joined) != joined:
            messages.error(request, "Not linked: one of them was linked or unlinked meanwhile. Check this again.")
            return redirect(f"{request.path}?{urlencode({'person': person, 'other': other})}")
        if leaving:
            people.unlink(agent, leaving)
        else:
            people.link(agent, person, other)
        # The log outlives an erasure, so it names nobody.
        Activity.log(space.author, "Unlinked an identity" if leaving else "Linked two identities", agent=agent)
        messages.success(request, "Unlinked." if leaving else "Linked. They now count as one person.")
        return redirect("link_people", name)

    context: dict[str, Any] = {"tab": "people", "person": person, "other": other, "leaving": leaving, "error": error}
    if leaving and not error:
        rest = [each for each in people.identities(agent, leaving) if each != leaving]
        context["sides"] = _sides(agent, [leaving], rest)
    elif person and other and not error:
        context["sides"] = _sides(agent, people.identities(agent, person), people.identities(agent, other))
    page = paginate(request, agent.links.order_by("circle").values_list("circle", flat=True).distinct())
    recent = roster.seen().filter(agent=agent).exclude(person="").order_by("-last_seen")
    context |= {
        "page": page,
        "joined": joined,
        "members": agent.links.filter(circle__in=page.rows).order_by("circle", "identity"),
        "suggestions": dict(recent.values_list("person", "name")[:200]),
    }
    return space.render("people", context, status=422 if error and request.method == "POST" else 200)


def _identity(text: str) -> str:
    try:
        return text and people.identity(text)
    except ValueError as advice:
        raise ValueError(f"“{text}” is not an identity: it {advice}.") from None


def _refusal(agent: Agent, person: str, other: str, leaving: str) -> str:
    if leaving:
        return "" if people.identities(agent, leaving) != [leaving] else "That identity is not linked to any other."
    return "These are one person already." if person and other in people.identities(agent, person) else ""


def _sides(agent: Agent, first: list[str], second: list[str]) -> list[dict[str, Any]]:
    """For each side, the other's private chats and how much each holds."""
    chats = list(roster.seen().filter(unindexed(agent=agent), person__in=[*first, *second]).order_by("-last_seen"))
    stored = Observation.objects.filter(session__chat__in=[chat.pk for chat in chats if not chat.denied], muted=False)
    counts = dict(stored.values_list("session__chat").annotate(Count("pk")))
    sides = []
    for readers, sources in ((first, second), (second, first)):
        theirs = [(chat, counts.get(chat.pk, 0)) for chat in chats if chat.person in sources]
        unseen = {chat.person for chat in chats}.isdisjoint(readers)
        total = sum(count for _, count in theirs)
        sides.append({"readers": readers, "sources": sources, "chats": theirs[:20], "total": total, "unseen": unseen})
    return sides
