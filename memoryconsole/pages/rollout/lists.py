"""The allowed, denied and shadow lists. Changes go into the reader's draft."""

from collections import Counter
from typing import Any

from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize
from pydantic import ValidationError

from memoryconsole.access.roles import Request, Role, requires
from memoryconsole.models import Activity
from memoryconsole.pages.once import once
from memoryconsole.pages.paging import paginate
from memoryconsole.pages.rollout.chats import matching
from memoryconsole.pages.rollout.uploads import given_text
from memoryconsole.pages.rollout.workspace import Workspace, attachment, cause, typed, whole_number
from policies import explain, list_files, lists
from policies.chats import PRIVATE_TYPES
from policies.edits import Edit, without
from policies.list_files import Entry, Unreadable
from recall.rollout import roster
from recall.rollout.standing import Standing

KINDS = {"allowed": "allowed_chat_ids", "denied": "denied_chat_ids", "shadow": "shadow_chat_ids"}


@requires(Role.SUPPORT)
@once()
def entries(request: Request, name: str, kind: str) -> HttpResponse:
    space, field, error = Workspace.open(request, name), _field(kind), ""
    if "relabel" in request.POST:
        _relabel(space, field, typed(request, "relabel").lower(), typed(request, "label", list_files.MAX_LABEL))
        return HttpResponse(status=204)
    if request.method == "POST":
        try:
            _change(space, field)
            return redirect(request.get_full_path())
        except (Unreadable, ValidationError) as problem:
            error = cause(problem) if isinstance(problem, ValidationError) else str(problem)
    if "pick" in request.GET and request.htmx:
        return space.render("pickable", {"pickable": _pickable(space, field)})
    covered = lists.coverage(space.agent, map(str.lower, getattr(space.policy, field)))
    context = _table(space, field, covered.keys) | {"tab": kind, "error": error, "pickable": _pickable(space, field)}
    if kind == "allowed" and space.policy.allowed:
        context |= _allowlist_warnings(space, covered.types)
    return space.render("list", context, status=422 if error else 200)


@requires(Role.SUPPORT)
def download(request: Request, name: str, kind: str) -> HttpResponse:
    space, field = Workspace.open(request, name), _field(kind)
    ids, labels = getattr(space.policy, field), space.labels(field)
    filename = f"{space.agent.name}-{kind}{'-draft' * (ids != getattr(space.agent.policy, field))}"
    Activity.log(space.author, f"Downloaded the {kind} list", agent=space.agent)
    if request.GET.get("format") == "txt":
        return attachment(list_files.as_text(ids), f"{filename}.txt", "text/plain")
    published = {*map(str.lower, getattr(space.agent.policy, field))}
    stored = space.agent.entries.filter(field=field).values_list("key", "added_by", "added_at")
    added = {key: (by, f"{at:%Y-%m-%dT%H:%M:%SZ}") for key, by, at in stored if at and key in published}
    rows = ([entry, labels.get(entry.lower(), ""), *added.get(entry.lower(), ("", ""))] for entry in ids)
    return attachment(list_files.as_csv(["id", "label", "added_by", "added_at"], rows), f"{filename}.csv", "text/csv")


def _field(kind: str) -> str:
    if kind not in KINDS:
        raise Http404
    return KINDS[kind]


def _relabel(space: Workspace, field: str, key: str, label: str) -> None:
    """At once for a published entry, unless the draft would then put another label over it."""
    drafted = space.draft and key in space.draft.labels.get(field, ())
    if drafted or key not in map(str.lower, getattr(space.agent.policy, field)):
        space.stage(Edit(), labels={field: {key: label}})
    else:
        lists.label(space.agent, field, {key: label})


def _change(space: Workspace, field: str) -> None:
    request, before = space.request, getattr(space.policy, field)
    given = [] if "remove" in request.POST else _given(space)
    ids = [entry.id for entry in given]
    removed = without(before, ids) if "replace" in request.POST else request.POST.getlist("remove")
    labels, had = {entry.id: entry.label for entry in given if entry.label}, space.labels(field)
    space.stage(Edit(added={field: ids}, removed={field: removed}), labels={field: labels})
    after = getattr(space.policy, field)
    counts = {"added": len(without(after, before)), "removed": len(without(before, after))}
    counts["already there"] = len(ids) - counts["added"]
    old = {*map(str.lower, before)}
    counts["relabelled"] = sum(key.lower() in old and had.get(key.lower()) != text for key, text in labels.items())
    summary = ", ".join(f"{count:,} id{pluralize(count)} {what}" for what, count in counts.items() if count)
    messages.success(request, f"Your draft: {summary}." if summary else "Nothing changed.")


def _given(space: Workspace) -> list[Entry]:
    request = space.request
    if "keep" in request.POST:
        return [Entry(request.POST["keep"])]
    if "chat" in request.POST:
        chats = roster.seen().filter(agent=space.agent, pk__in=[*map(whole_number, request.POST.getlist("chat"))])
        return [Entry(entry, chat.name) for chat in chats if (entry := explain.entry_for(chat.resolved))]
    if not (given := list_files.read(given_text(request))):
        raise Unreadable("There is no id in that. Type or paste some, choose a file, or tick a chat.")
    label = typed(request, "label", list_files.MAX_LABEL)
    return [Entry(entry.id, entry.label or label) for entry in given]


def _table(space: Workspace, field: str, matched: set[str]) -> dict[str, Any]:
    agent, words, show = space.agent, typed(space.request, "q").lower(), typed(space.request, "show")
    published = {entry.lower(): entry for entry in getattr(agent.policy, field)}
    drafted = {entry.lower(): entry for entry in getattr(space.policy, field)}
    listed = published | drafted
    flagged = {
        "unmatched": set() if agent.is_default else drafted.keys() - matched,
        "both": lists.on_both(space.policy) & drafted.keys() if field != KINDS["shadow"] else set(),
        "draft": published.keys() ^ drafted.keys(),
    }
    keys = [key for key in reversed(listed) if show not in flagged or key in flagged[show]]
    keys.sort(key=lambda key: key not in flagged["draft"])
    stored, labels = agent.entries.filter(field=field), space.labels(field)
    keys = [key for key in keys if words in key or words in labels.get(key, "").lower()]
    page = paginate(space.request, keys)
    known, matches = {row.key: row for row in stored.filter(key__in=page.rows)}, lists.matches(agent, page.rows)
    rows = []
    for key in page.rows:
        count, chats = matches.get(key, (0, []))
        rows.append(
            {
                "id": listed[key],
                "entry": known.get(key),
                "label": labels.get(key, ""),
                "chats": chats,
                "more": count - len(chats),
            }
            | {"adding": key not in published, "removing": key not in drafted, "both": key in flagged["both"]}
        )
    counts = {flag: len(found) for flag, found in flagged.items()}
    return {"page": page, "rows": rows, "flagged": counts, "total": len(listed), "show": show, "q": words}


def _pickable(space: Workspace, field: str) -> list[dict[str, Any]]:
    listed = {*map(str.lower, getattr(space.policy, field))}
    chats = matching(roster.seen().filter(agent=space.agent), typed(space.request, "pick")).order_by("-last_seen")
    return [
        {"chat": chat, "listed": not listed.isdisjoint(chat.resolved.names)}
        for chat in chats.exclude(chat_id="", own_id="")[:8]
    ]


def _allowlist_warnings(space: Workspace, listed: Counter[str]) -> dict[str, Any]:
    """An allowlist narrows every type of chat, and lets in none whose type is not targeted."""
    policy, chats = space.policy, roster.seen().filter(agent=space.agent)
    untargeted = {kind: count for kind, count in listed.items() if kind and not Standing.at_best(policy, kind).targeted}
    return {
        "shut_out": chats.filter(type__in=PRIVATE_TYPES).count() - sum(listed[kind] for kind in PRIVATE_TYPES),
        "untargeted": untargeted,
    }
