"""Why a chat has memory or not, even one that was never seen."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from pydantic import ValidationError

from memoryconsole.access.roles import Request, Role, requires
from memoryconsole.pages.rollout import wording
from memoryconsole.pages.rollout.workspace import Workspace, cause, real_agents, typed
from policies.chats import ResolvedChat
from policies.edits import Edit, differences
from policies.gate import Reason
from policies.models import Agent, Chat
from recall.rollout.advice import remedy
from recall.rollout.inquiry import MOST, Inquiry
from recall.rollout.standing import Standing


@requires(Role.SUPPORT)
def explain(request: Request) -> HttpResponse:
    asked = {name: typed(request, name) for name in ("q", "agent", "provider", "type")}
    if request.method == "POST":
        return _stage_remedy(request, asked)
    agents, matches, error = list(real_agents()), [], ""
    if as_key := asked["q"].lower().startswith("agent:"):
        asked["agent"] = asked["q"].split(":")[1].lower() or asked["agent"]
    chosen = [agent for agent in agents if asked["agent"] in ("", agent.name)] or [Agent(name=asked["agent"] or "main")]
    kind = asked["type"] if asked["type"] in wording.TYPES else ""
    if asked["q"]:
        try:
            matches = Inquiry(asked["q"], chosen, asked["provider"], kind).matches()
        except ValidationError as invalid:
            error = cause(invalid)
    context = {"asked": asked, "as_key": as_key, "agents": agents, "types": wording.TYPES, "error": error}
    context |= {"findings": [finding(*each) for each in matches[:MOST]], "more": len(matches) > MOST}
    return render(request, "rollout/explain.html", context)


def finding(agent: Agent, standing: Standing, row: Chat | None, speaker: str = "") -> dict[str, Any]:
    """For `rollout/checks.html`."""
    policy, chat = standing.policy, standing.chat
    try:
        edit = None if Reason.INCOGNITO in standing.verdict.failures else remedy(policy, chat, agent=agent.name)
        after, problem = edit.applied(policy) if edit else policy, ""
    except ValidationError as error:  # The allowlist is full, or can hold no such id.
        edit, after, problem = None, policy, cause(error)
    return {
        "agent": agent,
        "standing": standing,
        "row": row,
        "speaker": speaker,
        "hopeless": edit is None,
        "problem": problem,
        "changes": wording.changes(differences(dict(policy), dict(after))),
        "opens_type": after.allowed_chat_types != policy.allowed_chat_types and not policy.allowed,
        "ends_list": policy.allowed and not after.allowed_chat_ids,
        "nameless": Standing(after, chat, standing.verdict).alone,
    }


def _stage_remedy(request: Request, asked: dict[str, str]) -> HttpResponse:
    space = Workspace.open(request, asked["agent"])
    chat_id, own_id, person = (typed(request, name) for name in ("chat_id", "own_id", "person"))
    chat = ResolvedChat(asked["provider"], asked["type"], chat_id, own_id, person)
    try:
        space.stage(remedy(space.policy, chat, agent=space.agent.name) or Edit())
    except ValidationError as error:
        messages.error(request, cause(error))
        return redirect("explain")
    return space.to_preview()
