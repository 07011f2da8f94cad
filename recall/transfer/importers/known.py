"""What the store holds, or has erased, that a batch's entries could be."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet

from policies.gate import Reason
from recall.models import ErasureMark, Observation, Session, Turn
from recall.store.planner import unindexed
from recall.transfer.importers.entries import Entry
from recall.transfer.importers.sessions import Sessions

_DELIVERY = timedelta(seconds=10)  # Between a channel's clock and the gateway's.


class Row(NamedTuple):
    pk: int
    agent_id: int
    session_id: int | None
    session_key: str
    person: str
    pool: str
    private: bool
    key: str
    external_id: str
    type: str
    content: str
    at: datetime
    extra: Any


class Known:
    """A few queries for the whole batch. Each finds a little too much, which the methods sort out."""

    def __init__(self, entries: list[Entry], sessions: Sessions) -> None:
        self.sessions = sessions
        self._own = {session.pk for session in sessions.found.values()}
        self._by_key: defaultdict[tuple[int, str], list[Row]] = defaultdict(list)
        for row in _rows(self._with_keys(entries)):
            self._by_key[row.agent_id, row.key].append(row)
        self._by_words: defaultdict[tuple[int, str, str], list[Row]] = defaultdict(list)
        for row in _rows(self._at_times(entries)):
            self._by_words[row.agent_id, row.type, row.content].append(row)

        names = {key.partition(":")[2] for key in _keys(entries)}
        turns = Turn.objects.filter(session__in=self._own, key__in=names, reason=Reason.PAUSED)
        self._unheard: defaultdict[tuple[int, str], list[str]] = defaultdict(list)
        for session, name, person in turns.values_list("session", "key", "person"):
            self._unheard[session, name].append(person)

        marks = ErasureMark.objects.filter(agent__in=sessions.agent_ids)
        digests = {mark for entry in entries for mark in _marks(entry)} if marks.exists() else ()
        self._marks = set(marks.filter(digest__in=digests).values_list("agent", "digest"))

    def under(self, entry: Entry, key: str) -> Row | None:
        """What is stored under this key where the entry would go."""
        place, session = entry.place, self.sessions.found.get(entry.place)
        if place.chat and not session:
            return None
        here = (session and session.pk, place.person)
        return next(
            (r for r in self._by_key.get((self._agent(entry), key), ()) if (r.session_id, r.person) == here), None
        )

    def namesakes(self, entry: Entry) -> list[Row]:
        """What has its key under its session key, or among the shared notes, whoever it belongs to."""
        rows = [row for key in entry.keys for row in self._by_key.get((self._agent(entry), key), ())]
        return [row for row in rows if row.session_key in (entry.place.session_key, entry.owners_key, "")]

    def twins(self, entry: Entry) -> list[Row]:
        """The same words at the same time, under another key or person."""
        draft, by = entry.draft, entry.twin_by
        rows = self._by_words.get((self._agent(entry), draft.type, draft.content), []) if by else []
        if by == "chat":
            near = [
                row
                for row in rows
                if row.pool == draft.pool and row.person == draft.person and abs(row.at - draft.at) <= _DELIVERY
            ]
            return [row for row in near if not row.key.startswith(("u:#", "a:#"))]  # Those are imports.
        return [row for row in rows if row.at == draft.at and getattr(row, by) == getattr(draft, by)]

    def was_unheard(self, entry: Entry) -> bool:
        """Whether a gateway sent it, or the message that it answers, while memory was off."""
        session, name = self.sessions.found.get(entry.place), (entry.alias or entry.draft.key).partition(":")[2]
        people = self._unheard.get((session.pk, name), ()) if session else ()
        return any(entry.place.person in ("", person) for person in people)

    def was_erased(self, entry: Entry) -> bool:
        return bool(self._marks) and any((self._agent(entry), mark) in self._marks for mark in _marks(entry))

    def _with_keys(self, entries: list[Entry]) -> Iterator[QuerySet[Observation]]:
        real = Observation.objects.filter(unindexed(agent__in=self.sessions.agent_ids, realm=""))
        yield real.filter(session__in=self._own, key__in=_keys(entries))
        unsigned = [entry for entry in entries if entry.unsigned]
        everybodys = Session.objects.filter(key__in={e.owners_key or e.place.session_key for e in unsigned})
        yield real.filter(session__in=everybodys.exclude(pk__in=self._own), key__in=_keys(unsigned))
        yield real.filter(session=None, key__in=_keys([e for e in entries if e.owners_key or not e.place.chat]))

    def _at_times(self, entries: list[Entry]) -> Iterator[QuerySet[Observation]]:
        for by in {entry.twin_by for entry in entries} - {""}:
            some = [entry for entry in entries if entry.twin_by == by]
            times, keys = {entry.draft.at for entry in some}, {entry.place.session_key for entry in some}
            texts = unindexed(realm="", content__in={entry.draft.content for entry in some})
            found = Observation.objects.filter(texts, agent__in=self.sessions.agent_ids)
            if by == "chat":
                chats = {self.sessions.chats[e.place] for e in some if e.place in self.sessions.chats}
                theirs = Session.objects.filter(chat__in=chats).values("key")
                yield found.filter(session_key__in=theirs, at__range=(min(times) - _DELIVERY, max(times) + _DELIVERY))
            else:
                yield found.filter(Q(session_key__in=keys) if by == "session_key" else Q(), at__in=times)

    def _agent(self, entry: Entry) -> int:
        return self.sessions.agents[entry.place.agent].pk


def _rows(queries: Iterator[QuerySet[Observation]]) -> Iterator[Row]:
    return (Row._make(row) for found in queries for row in found.values_list(*Row._fields))


def _keys(entries: list[Entry]) -> set[str]:
    return {key for entry in entries for key in entry.keys}


def _marks(entry: Entry) -> Iterator[str]:
    place, draft = entry.place, entry.draft
    yield ErasureMark.by_content(draft.content, draft.at)
    for key in entry.keys:
        yield ErasureMark.by_key(place.session_key, place.person, key)
        if not place.person or (place.chosen and not entry.owners_key):
            yield ErasureMark.by_key(place.session_key, "", key)
            yield ErasureMark.by_words(place.session_key, key, draft.content)
