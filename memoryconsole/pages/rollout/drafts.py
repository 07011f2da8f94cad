"""A draft's preview, and publishing or discarding it."""

import io

from defusedcsv import csv
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST
from pydantic import ValidationError

from memoryconsole.access.roles import Request, Role, requires
from memoryconsole.pages.once import once
from memoryconsole.pages.rollout import wording
from memoryconsole.pages.rollout.replay import SIZES
from memoryconsole.pages.rollout.workspace import Workspace, attachment, cause, typed
from policies import drafts
from policies.agents import Conflict
from policies.edits import differences
from policies.models import Draft
from recall import llm
from recall.rollout.preview import MOVES, preview


@requires(Role.OPERATOR)
@once()
def draft(request: Request, name: str) -> HttpResponse:
    space, note, status = Workspace.open(request, name), typed(request, "note", 2000), 200
    if space.draft is None:
        messages.info(request, "You have no draft here. Change a field or a list to start one.")
        return redirect("agent", name)
    if request.method == "POST":
        try:
            published = drafts.publish_draft(space.agent, space.author, stamp=typed(request, "stamp"), note=note)
            if published.version == space.agent.version and space.draft.labels:
                messages.success(request, "The labels are saved. They need no new version.")
                return redirect("agent", name)
            space.announce(published)
            return redirect("agent_versions", name)
        except (Conflict, ValidationError) as error:
            why = cause(error) if isinstance(error, ValidationError) else error
            messages.error(request, f"Not published. {why} Your draft is kept: check it below, then publish again.")
            status = 409
    context = {
        "effects": wording.effects(preview(space.agent, space.agent.policy, space.policy)),
        "stamp": drafts.stamp_of(space.draft),
        "conflict": _conflict(space.draft),
        "labels": sum(map(len, space.draft.labels.values())),
        "note": note,
        "sizes": SIZES,
        "has_model": bool(llm.configured()),
        "tab": "draft",
    }
    return space.render("draft", context, status=status)


@requires(Role.OPERATOR)
def download(request: Request, name: str) -> HttpResponse:
    space, out = Workspace.open(request, name), io.StringIO()
    result, table = preview(space.agent, space.agent.policy, space.policy), csv.writer(out)
    table.writerow(["change", "provider", "type", "chat_id", "name", "person", "before", "after"])
    table.writerows(
        [title, *move.chat[:3], move.name, move.chat.person, *map(str, result.standings(move))]
        for kind, title in MOVES.items()
        for move in getattr(result, kind)
    )
    return attachment(out.getvalue(), f"{space.agent.name}-preview.csv", "text/csv")


@requires(Role.OPERATOR)
@require_POST
def discard(request: Request, name: str) -> HttpResponse:
    space = Workspace.open(request, name)
    if drafts.discard(space.agent, space.author):
        messages.info(request, "The draft is discarded.")
    else:
        messages.info(request, "There was no draft left to discard: it had been published or discarded already.")
    return redirect("agent", name)


def _conflict(draft: Draft) -> dict[str, object] | None:
    """What others published after the draft began, and which of it the draft would replace."""
    if not (versions := drafts.overtaken_by(draft)):
        return None
    base = draft.agent.versions.get(number=draft.based_on)
    theirs = differences(base.values, draft.agent.policy.model_dump(mode="json"))
    clashes = [
        each.title
        for each in theirs
        if each.field in draft.values
        or not {*each.added}.isdisjoint(draft.removed.get(each.field, ()))
        or not {*each.removed}.isdisjoint(draft.added.get(each.field, ()))
    ]
    return {"versions": versions, "changes": wording.changes(theirs), "clashes": clashes}
