"""Drafts from an openclaw.json, and a policy as a snippet for one."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import render

from memoryconsole.access.roles import Request, Role, requires
from memoryconsole.models import Activity
from memoryconsole.pages.once import once
from memoryconsole.pages.rollout import wording
from memoryconsole.pages.rollout.uploads import given_text
from memoryconsole.pages.rollout.workspace import Workspace, attachment
from policies import lists, openclaw, snippet
from policies.agents import agent_named
from policies.edits import Edit, differences
from policies.list_files import Unreadable
from recall.text.redaction import redact


@requires(Role.OPERATOR)
@once("agents")
def upload(request: Request) -> HttpResponse:
    if request.method != "POST":
        return render(request, "rollout/import.html")
    try:
        imported = openclaw.read(given_text(request), one_owner="one_owner" in request.POST, redact=redact)
    except Unreadable as error:
        return render(request, "rollout/import.html", {"error": error}, status=422)
    staged = [_stage(Workspace(request, agent_named(name)), values) for name, values in imported.policies.items()]
    Activity.log(request.user, "Imported openclaw.json as drafts", detail=", ".join(imported.policies))
    return render(request, "rollout/imported.html", {"imported": imported, "staged": staged})


@requires(Role.SUPPORT)
def export(request: Request, name: str) -> HttpResponse:
    space = Workspace.open(request, name)
    agent, policy = space.agent, space.agent.policy
    written = snippet.write(agent.name, policy, lists.named_loosely(agent, policy.allowed | policy.denied))
    if "download" in request.GET:
        return attachment(written.text, f"{agent.name}-openclaw.json", "application/json")
    return space.render("export", {"snippet": written, "tab": "openclaw"})


def _stage(space: Workspace, values: dict[str, Any]) -> dict[str, Any]:
    space.stage(Edit(values))
    changes = differences(space.agent.policy.model_dump(), space.policy.model_dump())
    return {"agent": space.agent, "changes": wording.changes(changes)}
