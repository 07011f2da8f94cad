"""Allowing, denying, pausing and the like, for chosen chats. Each first shows whom else it affects."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from django.contrib import messages
from django.db import transaction
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.views.decorators.http import require_POST
from pydantic import ValidationError

from memoryconsole.access.roles import Request, Role, requires
from memoryconsole.models import Activity
from memoryconsole.pages.rollout import wording
from memoryconsole.pages.rollout.workspace import Workspace, cause, typed, whole_number
from policies import explain, lists
from policies.agents import Conflict, publish
from policies.chats import ResolvedChat
from policies.edits import Edit, without
from policies.models import Agent, Chat
from policies.policy import Policy
from recall.rollout import roster
from recall.rollout.preview import preview

EDITS: dict[str, Callable[[Policy, list[ResolvedChat]], Edit]] = {
    "allow": explain.allowing,
    "deny": lambda _, chats: explain.listing("denied_chat_ids", chats),
    "shadow": lambda _, chats: explain.listing("shadow_chat_ids", chats),
    "unshadow": explain.unshadowing,
}
VERBS = {"allow": "Allow", "deny": "Deny", "shadow": "Shadow", "unshadow": "End shadow for"}
VERBS |= {"pause": "Pause", "resume": "Resume"}


@requires(Role.OPERATOR)
@require_POST
def change(request: Request) -> HttpResponse:
    action, ids = typed(request, "action"), [whole_number(each) for each in request.POST.getlist("chat")]
    chats = list(roster.seen().filter(pk__in=ids).select_related("agent").order_by("-last_seen"))
    if action not in VERBS or not chats:
        messages.warning(request, "Tick one or more chats first, then choose what to do with them.")
        return redirect("chats")
    title = f"{VERBS[action]} {len(chats)} chat{pluralize(len(chats))}"
    back = redirect("chat", chats[0].pk) if len(chats) == 1 else redirect("chats")
    by_agent: dict[Agent, list[Chat]] = defaultdict(list)
    for chat in chats:
        by_agent[chat.agent].append(chat)
    context: dict[str, Any] = {"action": action, "title": title, "standings": roster.standings(chats), "back": back.url}
    then, status = typed(request, "then"), 200

    if action not in EDITS:
        if then:
            _pause(request, by_agent, paused=action == "pause")
            return back
        return render(request, "rollout/selection.html", context | {"related": _related(chats, action == "pause")})
    edits = {agent: EDITS[action](agent.policy, [chat.resolved for chat in own]) for agent, own in by_agent.items()}
    names = {agent: {explain.entry_for(chat.resolved): chat.name for chat in own} for agent, own in by_agent.items()}
    context["sparing"] = action == "allow" and "sparing" in request.POST
    try:
        for agent, edit in edits.items() if context["sparing"] else ():
            others = preview(agent, agent.policy, edit.applied(agent.policy)).shut_out
            spared = {entry: move.name for move in others if (entry := explain.entry_for(move.chat))}
            edit.added["allowed_chat_ids"] += spared
            names[agent] |= spared
        if then:
            return _make(request, edits, names, note=title, staged=then == "draft") or back
        previews = [_previewed(agent, edits[agent], own) for agent, own in by_agent.items()]
    except ValidationError as error:
        messages.error(request, cause(error))
        return back
    except Conflict:
        messages.error(request, "Nothing was changed: the policy was published meanwhile. Check this again.")
        previews, status = [_previewed(agent, edits[agent], own) for agent, own in by_agent.items()], 409
    context |= {"previews": previews, "unlistable": [chat for chat in chats if not chat.resolved.names]}
    return render(request, "rollout/selection.html", context, status=status)


def _previewed(agent: Agent, edit: Edit, chosen: list[Chat]) -> dict[str, Any]:
    result, own = preview(agent, agent.policy, edit.applied(agent.policy)), {chat.pk for chat in chosen}
    moved = (*result.gained, *result.lost, *result.start_capturing, *result.stop_capturing, *result.enter_shadow)
    return {"agent": agent, "effects": wording.effects(result), "others": len({move.pk for move in moved} - own)}


def _make(
    request: Request, edits: dict[Agent, Edit], names: dict[Agent, dict[str, str]], *, note: str, staged: bool
) -> HttpResponse | None:
    """Publish the edits, all or none, or put them in drafts and give the way to the last."""
    published = []
    with transaction.atomic():
        for agent, edit in edits.items():
            space, seen = Workspace(request, agent), whole_number(typed(request, f"version-{agent.pk}"))
            if staged:
                space.stage(edit, based_on=seen)
            else:
                changes = edit.changes(agent.policy)
                published.append((space, publish(agent.name, changes, author=space.author, note=note, based_on=seen)))
            for field, added in edit.added.items():
                new = without(added, getattr(agent.policy, field))
                lists.label(agent, field, {entry: name for entry in new if (name := names[agent][entry])})
    for each, version in published:
        each.announce(version)
    return space.to_preview() if staged else None


def _pause(request: Request, by_agent: dict[Agent, list[Chat]], *, paused: bool) -> None:
    done = "Paused" if paused else "Resumed"
    for agent, chats in by_agent.items():
        ids = [chat.pk for chat in chats]
        Chat.objects.filter(pk__in=ids).update(paused=paused)
        Activity.log(request.user, f"{done} chats", agent=agent, detail=", ".join(f"Chat {pk}" for pk in ids))
        messages.success(request, f"{done} {len(ids)} chat{pluralize(len(ids))} of {agent}.")


def _related(chats: list[Chat], pausing: bool) -> list[Chat]:
    """Other chats of the same people and groups, which stay as they are unless they are ticked too."""
    near = Q(pk__in=[])
    for agent in {chat.agent for chat in chats}:
        own = [chat.resolved for chat in chats if chat.agent == agent]
        groups = lists.chats_named(agent, {f"{c.provider}:{c.parent_id}" for c in own if not c.private})
        near |= Q(pk__in=sorted(groups)[:1000]) | Q(agent=agent, person__in={c.person for c in own} - {""})
    others = roster.seen().filter(near, paused=not pausing).exclude(pk__in=[chat.pk for chat in chats])
    return list(others.order_by("-last_seen")[:100])
