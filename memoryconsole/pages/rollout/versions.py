"""A policy's history, and going back in it."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from memoryconsole.access.roles import Request, Role, requires
from memoryconsole.pages.paging import paginate
from memoryconsole.pages.rollout import wording
from memoryconsole.pages.rollout.workspace import Workspace, typed, whole_number
from policies.agents import Conflict, publish
from policies.edits import Edit, differences
from policies.models import PolicyVersion
from policies.policy import Policy


@requires(Role.SUPPORT)
def versions(request: Request, name: str) -> HttpResponse:
    space = Workspace.open(request, name)
    page = paginate(request, space.agent.versions.order_by("-number"), size=10)
    older = [*(row.values for row in page.rows[1:]), _values_before(page.rows[-1])] if page.rows else []
    for row, before in zip(page.rows, older, strict=True):
        row.changes = wording.changes(differences(before, row.values))
    return space.render("versions", {"page": page, "tab": "versions"})


@requires(Role.SUPPORT)
def version(request: Request, name: str, number: int) -> HttpResponse:
    space = Workspace.open(request, name)
    row = get_object_or_404(space.agent.versions, number=number)
    context = {
        "version": row,
        "changes": wording.changes(differences(_values_before(row), row.values), 200),
        "to_restore": wording.changes(differences(space.agent.policy.model_dump(mode="json"), row.values), 200),
        "fields": [
            (described.title, wording.value(field, row.values.get(field, described.default)))
            for field, described in Policy.model_fields.items()
        ],
        "tab": "versions",
    }
    return space.render("version", context)


@requires(Role.OPERATOR)
@require_POST
def restore(request: Request, name: str, number: int) -> HttpResponse:
    space = Workspace.open(request, name)
    agent, seen = space.agent, whole_number(typed(request, "version"))
    old = get_object_or_404(agent.versions, number=number).policy
    if erases := _erases_sooner(old, agent.policy):
        messages.warning(request, f"Version {number} keeps data for less long. That cannot be undone, so check first.")
    if erases or "preview" in request.POST:
        space.stage(Edit.between(agent.policy, old), based_on=seen)
        return space.to_preview()
    try:
        note = f"Restored version {number}"
        space.announce(publish(agent.name, old.model_dump(), author=space.author, note=note, based_on=seen))
    except Conflict:
        messages.error(request, f"Not restored: version {agent.version} was published meanwhile. Look at it first.")
    return redirect("agent_versions", name)


def _values_before(row: PolicyVersion) -> dict[str, object]:
    earlier = PolicyVersion.objects.filter(agent=row.agent_id, number=row.number - 1).first()
    return earlier.values if earlier else {}


def _erases_sooner(wanted: Policy, current: Policy) -> bool:
    pairs = ((wanted.retention_days, current.retention_days), (wanted.audit_days, current.audit_days))
    return any(days is not None and (now is None or days < now) for days, now in pairs)
