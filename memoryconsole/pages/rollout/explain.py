"""Why a chat has memory or not, even one that was never seen."""

from typing import Any

from django.contrib import messages
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import redirect, render
from pydantic import ValidationError

from memoryconsole.access.roles import Request, Role, requires
from memoryconsole.pages.rollout import wording
from memoryconsole.pages.rollout.workspace import Workspace, cause, real_agents, typed
from policies.agents import default_policy
from policies.chats import ResolvedChat, is_incognito
from policies.edits import Edit, differences
from policies.explain import imagine, remedy
from policies.gate import Reason, Verdict, decide
from policies.models import Agent, Chat, ChatName, Shutoff
from recall.models import Session
from recall.rollout import roster
from recall.store.planner import unindexed

MOST = 10
PATHS = {"trigger": "trigger notes", "advanced": "its chat type", "remember": "remembering across private chats"}


@requires(Role.SUPPORT)
def explain(request: Request) -> HttpResponse:
    asked = {name: typed(request, name) for name in ("q", "agent", "provider", "type")}
    if request.method == "POST":
        return _stage_remedy(request, asked)
    agents, findings, error = list(real_agents()), [], ""
    if asked["q"].lower().startswith("agent:"):
        asked["agent"] = asked["q"].split(":")[1].lower() or asked["agent"]
    if asked["q"]:
        try:
            findings = _findings(asked, agents)
        except ValidationError as invalid:
            error = cause(invalid)
    context = {"asked": asked, "agents": agents, "types": wording.TYPES, "findings": findings, "error": error}
    return render(request, "rollout/explain.html", context)


def finding(agent: Agent, chat: ResolvedChat, verdict: Verdict, row: Chat | None = None) -> dict[str, Any]:
    """For `rollout/checks.html`."""
    policy = agent.policy if agent.pk else default_policy()
    edit = None if Reason.INCOGNITO in verdict.failures else remedy(policy, chat, agent=agent.name)
    changes = differences(policy.model_dump(), policy.model_dump() | edit.changes(policy)) if edit else []
    return {
        "agent": agent,
        "chat": chat,
        "row": row,
        "verdict": verdict,
        "state": wording.state(verdict),
        "paths": [PATHS[path] for path in verdict.paths],
        "paused": Reason.PAUSED in verdict.failures,
        "hopeless": edit is None,
        "changes": wording.changes(changes),
        "opens_type": bool(edit and "allowed_chat_types" in edit.values and not policy.allowed),
    }


def _findings(asked: dict[str, str], agents: list[Agent]) -> list[dict[str, Any]]:
    text, on = asked["q"], not Shutoff.objects.exists()
    chosen = [agent for agent in agents if asked["agent"] in ("", agent.name)]
    keyed = Session.objects.filter(key__in={text, text.lower()})
    named = ChatName.objects.filter(name=text.lower())
    rows = roster.seen().filter(Q(pk__in=keyed.values("chat")) | Q(pk__in=named.values("chat")))
    narrowed = {name: asked[name].lower() for name in ("provider", "type") if asked[name]}
    seen = list(
        rows.filter(unindexed(agent__in=chosen, **narrowed)).select_related("agent").order_by("-last_seen")[:MOST]
    )
    paused = set(keyed.filter(paused=True).values_list("chat_id", flat=True))
    paused |= {each.chat.pk for each in roster.standings(seen) if Reason.PAUSED in each.verdict.failures}
    candidates: list[tuple[Agent, ResolvedChat, Chat | None]] = [(row.agent, row.resolved, row) for row in seen]
    for agent in [] if seen else chosen[:MOST] or [Agent(name=asked["agent"] or "main")]:
        kind = asked["type"] if asked["type"] in wording.TYPES else ""
        candidates += [(agent, chat, None) for chat in imagine(agent.name, text, provider=asked["provider"], type=kind)]
    found = []
    for agent, chat, row in candidates:
        policy, resting = agent.policy if agent.pk else default_policy(), bool(row and row.pk in paused)
        verdict = decide(policy, chat, agent=agent.name, switched_on=on, paused=resting, incognito=is_incognito(text))
        found.append(finding(agent, chat, verdict, row))
    return found


def _stage_remedy(request: Request, asked: dict[str, str]) -> HttpResponse:
    space = Workspace.open(request, asked["agent"])
    chat_id, own_id, person = (typed(request, name) for name in ("chat_id", "own_id", "person"))
    chat = ResolvedChat(asked["provider"], asked["type"], chat_id, own_id, person)
    try:
        space.stage(remedy(space.agent.policy, chat, agent=space.agent.name) or Edit())
    except ValidationError as error:
        messages.error(request, cause(error))
        return redirect("explain")
    return space.to_preview()
