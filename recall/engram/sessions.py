"""A key's sessions, as its client opens and ends them, and the digest of what happened lately."""

from typing import NamedTuple

from django.db import transaction
from django.db.models import Count, Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from recall.engram import Holder, having
from recall.engram.changes import own_name
from recall.models import MESSAGE_TYPES, Observation, Session
from recall.store import capture
from recall.store.caller import Caller
from recall.turn import lookup

SUMMARY = "session_summary"
# Engram keeps these two apart from its observations, all of which have a title.
SUMMARIES = Q(type=SUMMARY, title="")
PROMPTS = Q(type=MESSAGE_TYPES["user"], title="")
OBSERVATIONS = ~(PROMPTS | SUMMARIES)


class Listed(NamedTuple):
    session: Session
    summary: str
    size: int


def start(holder: Holder, session_id: str, *, project: str, directory: str = "") -> None:
    caller = holder.writer(session_id)
    if _is_own(holder, caller):
        session = caller.open_session()
        _describe(session, {"project": capture.clean(project), "directory": capture.clean(directory)})


def end(holder: Holder, session_id: str, summary: str) -> None:
    caller = holder.writer(session_id)
    if not caller.verdict.admitted:
        return
    session = caller.open_session()
    if _is_own(holder, caller):
        _describe(session, {"ended_at": timezone.now().isoformat()})
    if capture.clean(summary):
        topic_key = own_name(holder, caller, f"summary/{session.pk}")
        project = (session.extra or {}).get("project", "")
        capture.note(caller, type=SUMMARY, topic_key=topic_key, project=project, content=summary)


def visible(holder: Holder) -> QuerySet[Session]:
    return own(holder) if holder.caller.verdict.recalling else Session.objects.none()


def recent(holder: Holder, *, project: str | None = None, limit: int | None = None) -> list[Listed]:
    sessions = visible(holder).filter(extra__project=project) if project else visible(holder)
    rows = list(sessions.order_by("-started_at", "-pk")[:limit])
    memories = holder.caller.scope.observations(few=True).filter(session__in=rows if limit else sessions)
    latest = {memory.session_id: memory for memory in memories.filter(SUMMARIES).order_by("at")}
    summaries = {memory.session_id: memory.content for memory in lookup.note_read(holder.caller, latest.values())}
    sizes = dict(memories.filter(OBSERVATIONS).values_list("session").annotate(Count("pk")))
    return [Listed(row, summaries.get(row.pk, ""), sizes.get(row.pk, 0)) for row in rows]


def rename_project(holder: Holder, old: str, new: str) -> int:
    """Move the key's own sessions and memories to another project, and say how many memories that were."""
    new = capture.clean(new)
    with transaction.atomic():
        for session in own(holder).filter(extra__project=old):
            _describe(session, {"project": new})
        return capture.writable(holder.caller).filter(project=old).update(project=new)


def digest(holder: Holder, *, project: str | None = None, scope: str | None = None) -> str:
    """The latest sessions, prompts and observations, as Markdown for a model. Empty if there are none."""
    summed_up = [each for each in recent(holder, project=project, limit=5) if each.summary]
    prompts = lookup.recent(holder.caller, PROMPTS & having(project=project), limit=10)
    notes = lookup.recent(holder.caller, OBSERVATIONS & having(project=project, scope=scope), limit=20)
    parts = {
        "Recent Sessions": [f"{each.session.started_at:%Y-%m-%d}: {each.summary}" for each in summed_up],
        "Recent User Prompts": [f"#{each.pk} {each.at:%Y-%m-%d}: {each.content}" for each in prompts],
        "Recent Observations": [
            f"#{each.pk} {each.at:%Y-%m-%d} [{each.type}] {each.title and f'**{each.title}**: '}{each.content}"
            for each in notes
        ],
    }
    # One line for each entry, so that a memory cannot pose as a heading or a further entry.
    blocks = [
        "\n".join([f"### {name}", *(f"- {shortened(line, 400)}" for line in lines)])
        for name, lines in parts.items()
        if lines
    ]
    return "\n\n".join(["## Memory from Previous Sessions", *blocks]) if blocks else ""


def shortened(text: str, width: int) -> str:
    line = " ".join(text[: width * 4].split())
    return line if len(line) <= width else f"{line[: width - 1]}…"


def own(holder: Holder) -> QuerySet[Session]:
    caller = holder.caller
    sessions = Session.objects.filter(chat__agent__name=holder.agent, chat__realm="", chat__digest=caller.chat.digest)
    # Reads name no session, and are recorded under one that the client never opened.
    sessions = sessions.filter(
        ~Q(key=caller.address.session_key) | Exists(Observation.objects.filter(session=OuterRef("pk")))
    )
    return sessions if caller.verdict.admitted else sessions.none()


def _is_own(holder: Holder, caller: Caller) -> bool:
    return caller.verdict.admitted and caller.chat == holder.caller.chat


def _describe(session: Session, fields: dict[str, str]) -> None:
    session.extra = (session.extra or {}) | fields
    session.save(update_fields=["extra"])
