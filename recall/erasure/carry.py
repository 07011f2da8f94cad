"""Carrying erasures over a restore, so that a backup does not bring back what was erased since it was made."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db import transaction
from django.utils import timezone

from policies.agents import agent_named
from policies.models import Agent
from recall import erasure
from recall.erasure import files
from recall.erasure.removal import mark
from recall.erasure.subjects import Subject, name_of, subject_of, written_by
from recall.models import Alias, Erasure, ErasureMark, Observation, Session

State, Kind = Erasure.State, Erasure.Kind

_FIELDS = ("kind", "fingerprint", "keep_replies", "reference", "counts", "requested_by", "requested_at", "decided_by")


@dataclass(frozen=True)
class Carried:
    """One agent's erasures. It holds no row's id, since the backup may be of another installation."""

    agent: str
    erasures: list[dict[str, Any]]
    marks: set[str]
    hidden: dict[datetime, set[str]]  # For each waiting forget request, the marks of what it keeps from recall.


def read() -> list[Carried]:
    """From the store that is about to be replaced."""
    erasure.resume()
    return [_read(agent) for agent in Agent.objects.all() if agent.erasures.exists() or agent.erasure_marks.exists()]


def apply(carried: list[Carried]) -> int:
    """To the store that replaces it. Says how many erasures were new there."""
    count = sum(_apply(agent_named(each.agent), each) for each in carried)
    if carried:
        files.clear()
    return count


def _read(agent: Agent) -> Carried:
    done = agent.erasures.filter(realm="", state__in=[State.PURGING, State.DONE]).exclude(kind=Kind.EXPIRED)
    hidden = {
        row.requested_at: {_own_mark(each.observation) for each in row.requested.select_related("observation")}
        for row in agent.erasures.filter(realm="", state=State.REQUESTED, kind=Kind.OWN)
    }
    marks = set(agent.erasure_marks.values_list("digest", flat=True))
    return Carried(agent.name, list(done.values(*_FIELDS, "finished_at")), marks, hidden)


def _apply(agent: Agent, carried: Carried) -> int:
    known = set(agent.erasures.filter(state__in=[State.PURGING, State.DONE]).values_list("requested_at", flat=True))
    new = [row for row in carried.erasures if row["requested_at"] not in known]
    marks = carried.marks.difference(agent.erasure_marks.values_list("digest", flat=True))
    with transaction.atomic():
        # The marks name the replies that went too, so no more are looked for.
        subjects = [*_named(agent, new), Subject(agent, Kind.OWN, "", ids=_marked(agent, marks))]
        chats = {session.chat for session in _sessions(agent) if _session_mark(session) in marks}
        for subject in [*subjects, Subject(agent, Kind.CHAT, "", chats=list(chats))]:
            erasure.remove(subject, keep_replies=True)
        mark(agent, marks)
        for row in new:
            done = row | {"state": State.DONE, "subject": "", "finished_at": row["finished_at"] or timezone.now()}
            agent.erasures.update_or_create(requested_at=row["requested_at"], kind=row["kind"], defaults=done)
        for at, hidden in carried.hidden.items():
            if not agent.erasures.filter(requested_at=at).exists() and (ids := _marked(agent, hidden)):
                erasure.hide(agent.erasures.create(kind=Kind.OWN, requested_by="the person", requested_at=at), ids)
    return len(new)


def _named(agent: Agent, erasures: list[dict[str, Any]]) -> Iterator[Subject]:
    """The people and chats that were erased. Only a hash of each id was kept, so every id here is tried."""
    when = {(row["kind"], row["fingerprint"]): row["finished_at"] or timezone.now() for row in erasures}
    chats = list(agent.chats.filter(realm="")) if when else []
    people = {chat.person for chat in chats}
    people.update(Alias.objects.filter(chat__agent=agent).values_list("person", flat=True))
    people.update(agent.links.values_list("identity", flat=True))
    names = [(Kind.PERSON, name) for name in people if name] + [(Kind.CHAT, name_of(c)) for c in chats if c.chat_id]
    for kind, name in names:
        if at := when.get((kind, Erasure.fingerprint_of(name))):
            subject = subject_of(agent, kind, name)
            theirs = [written_by(agent, subject.people), Observation.objects.filter(session__chat__in=subject.chats)]
            if not any(rows.filter(stored_at__gt=at).exists() for rows in theirs):  # Else they came back since.
                yield subject


def _marked(agent: Agent, marks: set[str]) -> list[int]:
    found = []
    for memory in agent.observations.filter(realm="").iterator() if marks else ():
        digests = {_own_mark(memory), ErasureMark.by_words(memory.session_key, memory.key, memory.content)}
        if memory.topic_key:  # Its text may have moved to another row before it was erased.
            digests.add(ErasureMark.by_content(memory.content, memory.at))
        if not marks.isdisjoint(digests):
            found.append(memory.pk)
    return found


def _sessions(agent: Agent) -> Iterator[Session]:
    return Session.objects.filter(chat__agent=agent, chat__realm="").select_related("chat").iterator()


def _session_mark(session: Session) -> str:
    return ErasureMark.by_session(session.key, session.started_at)


def _own_mark(memory: Observation) -> str:
    return ErasureMark.by_key(memory.session_key, memory.person, memory.key)
