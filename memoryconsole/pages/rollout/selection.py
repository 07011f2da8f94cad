"""Allowing, denying, pausing and the like, for chosen chats. Each first shows whom else it affects."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.contrib import messages
from django.db import transaction
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.utils.http import urlencode
from pydantic import ValidationError

from memoryconsole.access.roles import Request, Role, requires
from memoryconsole.models import Activity
from memoryconsole.pages.once import once
from memoryconsole.pages.rollout import wording
from memoryconsole.pages.rollout.workspace import Workspace, cause, typed, whole_number
from policies import explain, lists, pauses
from policies.agents import Conflict, publish
from policies.chats import ResolvedChat
from policies.edits import Edit, without
from policies.models import Agent, Chat
from policies.policy import Policy
from recall.rollout import roster
from recall.rollout.preview import MOVES, preview
from recall.rollout.standing import Level, Standing

EDITS: dict[str, Callable[[Policy, list[ResolvedChat]], Edit]] = {
    "allow": explain.allowing,
    "deny": lambda _, chats: explain.listing("denied_chat_ids", chats),
    "shadow": lambda _, chats: explain.listing("shadow_chat_ids", chats),
    "unshadow": explain.unshadowing,
}
VERBS = {"allow": "Allow", "deny": "Deny", "shadow": "Shadow", "unshadow": "End shadow for"}
VERBS |= {"pause": "Pause", "resume": "Resume"}


@requires(Role.OPERATOR)
@once()
def change(request: Request) -> HttpResponse:
    given = request.POST if request.method == "POST" else request.GET
    action, ids = typed(request, "action"), [whole_number(each) for each in given.getlist("chat")]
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
    then, status = request.POST.get("then"), 200

    if action not in EDITS:
        if then:
            _pause(request, by_agent, paused=action == "pause")
            return back
        return render(request, "rollout/selection.html", context | {"related": _related(chats, action == "pause")})
    sparing = action == "allow" and "sparing" in given
    changes = [_Change(Workspace(request, agent), own, action, sparing) for agent, own in by_agent.items()]
    try:
        if then == "draft":
            return _stage(changes)
        if then:
            try:
                _publish(changes, note=title)
                return back
            except Conflict:
                messages.error(request, "Nothing was changed: the policy was published meanwhile. Check this again.")
                status = 409
        context["previews"] = [each.previewed() for each in changes]
    except ValidationError as error:
        messages.error(request, cause(error))
        return back
    context |= {"sparing": sparing, "unlistable": [chat for chat in chats if not chat.resolved.names]}
    context["query"] = urlencode([("action", action), *(("chat", str(chat.pk)) for chat in chats)])
    return render(request, "rollout/selection.html", context, status=status)


@dataclass
class _Change:
    """An action on the chosen chats of one agent."""

    space: Workspace
    chats: list[Chat]
    action: str
    sparing: bool

    @property
    def seen(self) -> int | None:
        """The version that the reader had before them."""
        return whole_number(typed(self.space.request, f"version-{self.space.agent.pk}"))

    def on(self, policy: Policy) -> tuple[Edit, dict[str, dict[str, str]]]:
        """The edit of `policy`, and the chats' names as labels for its new entries."""
        agent, edit = self.space.agent, EDITS[self.action](policy, [chat.resolved for chat in self.chats])
        names = {explain.entry_for(chat.resolved): chat.name for chat in self.chats}
        if self.sparing:
            others = preview(agent, agent.policy, edit.applied(policy)).shut_out
            spared = {entry: move.name for move in others if (entry := explain.entry_for(move.chat))}
            edit.added.setdefault("allowed_chat_ids", []).extend(spared)
            names |= spared
        return edit, {
            field: {entry: names[entry] for entry in without(added, getattr(policy, field)) if names[entry]}
            for field, added in edit.added.items()
        }

    def previewed(self) -> dict[str, Any]:
        agent = self.space.agent
        result = preview(agent, agent.policy, self.on(agent.policy)[0].applied(agent.policy))
        others = {move.pk for kind in (*MOVES, "shut_out") for move in getattr(result, kind)} - {
            chat.pk for chat in self.chats
        }
        then = (
            (chat, Standing.of(result.after, chat.resolved, agent=agent.name, holds=result.holds.get(chat.pk, ())))
            for chat in (self.chats if self.action in ("allow", "unshadow") else ())
        )
        return {
            "agent": agent,
            "draft": self.space.draft,
            "effects": wording.effects(result),
            "others": len(others),
            "held_back": [(chat, standing) for chat, standing in then if standing.level != Level.FULL],
        }


@transaction.atomic
def _stage(changes: list[_Change]) -> HttpResponse:
    for each in changes:
        edit, labels = each.on(each.space.policy)
        each.space.stage(edit, labels=labels, based_on=each.seen)
    drafted = [each.space for each in changes if each.space.draft] or [changes[0].space]
    if len(drafted) > 1:
        names = ", ".join(space.agent.name for space in drafted)
        messages.info(drafted[0].request, f"Each of these agents has a draft of its own to publish: {names}.")
    return drafted[0].to_preview()


def _publish(changes: list[_Change], *, note: str) -> None:
    """All or none."""
    edits, published = [each.on(each.space.agent.policy) for each in changes], []
    with transaction.atomic():
        for each, (edit, labels) in zip(changes, edits, strict=True):
            agent, author = each.space.agent, each.space.author
            values = edit.changes(agent.policy)
            published.append(publish(agent.name, values, author=author, note=note, based_on=each.seen))
            for field, names in labels.items():
                lists.label(agent, field, names)
    for each, version in zip(changes, published, strict=True):
        each.space.announce(version)


def _pause(request: Request, by_agent: dict[Agent, list[Chat]], *, paused: bool) -> None:
    done = "Paused" if paused else "Resumed"
    for agent, chosen in by_agent.items():
        if not (chats := [chat for chat in chosen if chat.paused != paused]):
            state = "already" if paused else "not"
            messages.info(request, f"Nothing changed for {agent}: what you chose was {state} paused by an operator.")
            continue
        pauses.set_chats(chats, paused=paused)
        Activity.log(request.user, f"{done} chats", agent=agent, detail=", ".join(f"Chat {each.pk}" for each in chats))
        messages.success(request, f"{done} {len(chats)} chat{pluralize(len(chats))} of {agent}.")


def _related(chats: list[Chat], pausing: bool) -> list[Chat]:
    """Other chats of the same people and groups, which stay as they are unless they are ticked too."""
    near = Q(pk__in=[])
    for agent in {chat.agent for chat in chats}:
        own = [chat.resolved for chat in chats if chat.agent == agent]
        groups = lists.chats_named(agent, {f"{c.provider}:{c.parent_id}" for c in own if not c.private})
        near |= Q(pk__in=sorted(groups)[:1000]) | Q(agent=agent, person__in={c.person for c in own} - {""})
    others = roster.seen().filter(near, paused=not pausing).exclude(pk__in=[chat.pk for chat in chats])
    return list(others.order_by("-last_seen")[:100])
