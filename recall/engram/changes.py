"""What the holder of a key may save, change and delete."""

import re
from datetime import timedelta
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from recall import erasure
from recall.engram import Holder, having
from recall.models import MESSAGE_TYPES, Observation
from recall.store import capture
from recall.store.caller import Caller
from recall.text.redaction import redact

REPEATS_WITHIN = timedelta(minutes=15)
HIDDEN = Q(extra__has_key="deleted_at")  # Muted by its own client, not by an operator.

_NOTHING_LEFT = "Nothing is left once injected memory and envelopes are removed"
_HEADING = re.compile(r"#{1,6}\s")
_LEARNINGS = re.compile(r"#{1,6}\s+(?:key learnings?|learnings?|aprendizajes(?: clave)?):?$", re.IGNORECASE)
_ITEM = re.compile(r"(?:\d+[.)]|[-*])\s+(.+)")


class NotStored(Exception):
    """Says why a save was left out."""


class Saved(NamedTuple):
    memory: Observation
    repeat: bool = False


def save(
    holder: Holder,
    session_id: str = "",
    *,
    type: str,
    title: str,
    content: str,
    project: str = "",
    topic_key: str = "",
    scope: str = "project",
    tool_name: str = "",
    pinned: bool = False,
) -> Saved:
    """Store a memory. A known topic key updates it, and the same words again soon after are only counted."""
    caller, now = holder.writer(session_id, topic_key), timezone.now()
    title, content, project = map(capture.clean, (title, content, project))
    check_stores(caller, type)
    if not content:
        raise NotStored(_NOTHING_LEFT)
    topic_key = own_name(holder, caller, _topic(topic_key))
    extra: dict[str, Any] = {"scope": scope, "last_seen_at": now.isoformat()}
    extra |= {"tool_name": capture.clean(tool_name)} if tool_name else {}
    if topic_key and type in MESSAGE_TYPES.values():
        extra["saved_under"] = topic_key  # The next message takes the topic key itself.
    with transaction.atomic():
        capture.lock(caller.open_session())
        own = capture.writable(caller, topic_key=topic_key).filter(having(scope=scope), project=project)
        same = Q() if topic_key else Q(at__gte=now - REPEATS_WITHIN, title=title, content=content)
        known = own.filter(same).order_by("-at").first()
        if (
            known
            and (known.type, known.title, known.content) == (type, title, content)
            and (known.pinned or not pinned)
        ):
            own.filter(pk=known.pk).update(extra=_counted(known, "duplicate_count") | extra)
            return Saved(known, repeat=True)
        extra = _counted(known, "revision_count") | extra if known and topic_key else extra
        fields = {"title": title, "content": content, "extra": extra} | ({"pinned": True} if pinned else {})
        memory = capture.note(caller, having(scope=scope), type=type, topic_key=topic_key, project=project, **fields)
    assert memory
    return Saved(memory)


def own_name(holder: Holder, caller: Caller, name: str) -> str:
    """In another's chat, what the key names is marked as the key's, so that it can overwrite nothing there."""
    own = holder.caller.person
    return name if caller.person == own or not name else f"{own}/{name}"


def check_stores(caller: Caller, type: str = "") -> None:
    if not caller.verdict.admitted and caller.verdict.reason:
        raise NotStored(caller.verdict.reason.label)
    if type in MESSAGE_TYPES.values() and not caller.policy.capture:
        raise NotStored("This agent's policy captures no messages")


def learnings(text: str) -> list[str]:
    """The list items under a heading such as "Key Learnings"."""
    items, wanted = [], False
    for line in map(str.strip, capture.clean(text).splitlines()):
        if _HEADING.match(line):
            wanted = bool(_LEARNINGS.match(line))
        elif wanted and (item := _ITEM.match(line)):
            items.append(item[1])
    return items


def update(holder: Holder, memory_id: int, *, scope: str | None = None, **fields: str) -> Observation | None:
    if not (memory := capture.writable(holder.caller).filter(pk=memory_id).first()):
        return None
    if "topic_key" in fields:
        fields["topic_key"] = _topic(fields["topic_key"])
    if "content" in fields and not capture.clean(fields["content"]):
        raise NotStored(_NOTHING_LEFT)
    extra = _counted(memory, "revision_count") | ({"scope": scope} if scope else {})
    return capture.revise(memory, by=holder.caller.person, extra=extra, **fields)


def hide(holder: Holder, memory_id: int) -> bool:
    """Engram's soft delete: the memory and its earlier texts are never recalled again, unless an operator says so."""
    if not (memory := capture.writable(holder.caller).filter(pk=memory_id).first()):
        return False
    with transaction.atomic():
        for each in [memory, *memory.earlier.all()]:
            capture.revise(each, muted=True, extra=(each.extra or {}) | {"deleted_at": timezone.now().isoformat()})
    return True


def erase(holder: Holder, memory_id: int) -> bool:
    hidden = capture.writable(holder.caller, muted=True).filter(HIDDEN)
    if memory := (capture.writable(holder.caller) | hidden).filter(pk=memory_id).first():
        erasure.forget(memory, by=f"key {holder.name}")
    return memory is not None


def _topic(topic_key: str) -> str:
    """As Engram writes it, so that a model's other spelling still updates the note."""
    return "-".join(redact(topic_key).lower().split())


def _counted(memory: Observation, counter: str) -> dict[str, Any]:
    extra = memory.extra or {}
    return extra | {counter: extra.get(counter, 1) + 1}
