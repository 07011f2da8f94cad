"""An agent's own page: its policy, and the question that a new one is asked."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from memoryconsole.access.roles import Request, Role, requires
from memoryconsole.pages.once import once
from memoryconsole.pages.rollout.policy_form import PolicyForm
from memoryconsole.pages.rollout.workspace import Workspace, typed
from policies.agents import publish
from policies.chats import PRIVATE_TYPES
from policies.edits import Edit
from policies.models import Agent
from recall.rollout import roster


@requires(Role.SUPPORT)
def policy(request: Request, name: str) -> HttpResponse:
    space = Workspace.open(request, name)
    posted = request.POST if request.method == "POST" else None
    form = PolicyForm(posted, policy=space.policy, version=space.agent.version, read_only=request.role < Role.OPERATOR)
    if form.is_valid():
        space.stage(Edit(form.edited), based_on=form.cleaned_data["version"])
        return space.to_preview()
    return space.render("policy", {"form": form, "tab": "policy"}, status=422 if form.errors else 200)


@requires(Role.OPERATOR)
@require_POST
@once()
def ownership(request: Request, name: str) -> HttpResponse:
    space, answer = Workspace.open(request, name), typed(request, "owners")
    agent = space.agent
    if answer not in ("one", "many"):
        return redirect("agent", name)
    Agent.objects.filter(pk=agent.pk).update(ownership_asked=True)
    changes = {"remember_across": "all_private" if answer == "one" else "same_person"}
    if answer == "one" and roster.seen().filter(agent=agent, type__in=PRIVATE_TYPES)[1:].exists():
        space.stage(Edit(changes))
        messages.warning(request, "This agent already has several private chats. Check that all are the owner's.")
        return space.to_preview()
    if answer == "many" and agent.policy.remember_across != "all_private":
        messages.success(request, "Noted. Each person's memories stay their own.")
    else:
        note = "One owner" if answer == "one" else "Many people"
        space.announce(publish(agent.name, changes, author=space.author, note=note))
    return redirect("agent", name)
