"""A policy's history, and going back in it."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect

from memoryconsole.access.roles import Request, Role, requires
from memoryconsole.pages.once import once
from memoryconsole.pages.paging import paginate
from memoryconsole.pages.rollout import wording
from memoryconsole.pages.rollout.workspace import Workspace, typed, whole_number
from policies.agents import Conflict, publish
from policies.edits import Edit, differences
from policies.models import PolicyVersion
from policies.policy import Policy
from recall.rollout.preview import preview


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
            (described.title, wording.value(field, row.values[field]) if field in row.values else "Did not exist yet")
            for field, described in Policy.model_fields.items()
        ],
        "tab": "versions",
    }
    return space.render("version", context)


@requires(Role.OPERATOR)
@once()
def restore(request: Request, name: str, number: int) -> HttpResponse:
    """What restoring a version would do, and doing it. The reader's draft has no part in either."""
    space = Workspace.open(request, name)
    agent, seen = space.agent, whole_number(typed(request, "version"))
    row = get_object_or_404(agent.versions, number=number)
    if request.method != "POST":
        effects = wording.effects(preview(agent, agent.policy, row.policy))
        return space.render("restoring", {"version": row, "effects": effects, "tab": "versions"})
    if "as_draft" in request.POST:
        if space.draft:
            messages.error(request, "You have a draft already, and it is unchanged. Publish or discard it first.")
        else:
            space.stage(Edit.between(agent.policy, row.policy), based_on=seen)
        return space.to_preview()
    if _erases_sooner(row.policy, agent.policy) and "previewed" not in request.POST:
        messages.warning(request, f"Version {number} keeps data for less long. That cannot be undone, so check first.")
        return redirect("restore_version", name, number)
    try:
        note = f"Restored version {number}"
        space.announce(publish(agent.name, row.policy.model_dump(), author=space.author, note=note, based_on=seen))
    except Conflict:
        messages.error(request, f"Not restored: version {agent.version} was published meanwhile. Look at it first.")
    return redirect("agent_versions", name)


def _values_before(row: PolicyVersion) -> dict[str, object]:
    earlier = PolicyVersion.objects.filter(agent=row.agent_id, number=row.number - 1).first()
    return earlier.values if earlier else {}


def _erases_sooner(wanted: Policy, current: Policy) -> bool:
    pairs = ((wanted.retention_days, current.retention_days), (wanted.audit_days, current.audit_days))
    return any(days is not None and (now is None or days < now) for days, now in pairs)
