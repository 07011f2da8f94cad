"""Stores a few hundred memories in one short transaction, less those that are there already or may not be."""

from collections import Counter
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

from django.db import transaction

from policies.agents import agent_named, default_policy
from policies.models import Agent, Chat
from recall import bulk, capture
from recall.importers.places import UNKNOWN_CHAT, Place
from recall.importers.records import LeftOut
from recall.models import ErasureMark, Observation, Revision, Session


@dataclass(slots=True)
class Entry:
    """A draft that lacks only its agent's and session's ids."""

    place: Place
    draft: Observation
    alias: str = ""  # The key that a gateway would have stored this reply under.
    twin_by: str = ""  # The field which, with its time and text, finds it under another key or person.
    chat_name: str = ""
    undated: bool = False
    restored: bool = False
    revisions: tuple[dict[str, Any], ...] = ()
    earlier_of: tuple[str, str] | None = None  # A session key and a key.


@dataclass
class Result:
    new: list[Entry] = field(default_factory=list)
    moves: list[tuple[Entry, int]] = field(default_factory=list)
    repeats: int = 0
    left_out: Counter[LeftOut] = field(default_factory=Counter)


class Batch:
    def __init__(self, entries: list[Entry], *, dry_run: bool = False) -> None:
        self.entries, self.dry_run, self.result = entries, dry_run, Result()
        self.places = {entry.place for entry in entries}
        self.places |= {place.unowned for place in self.places if place.unowned}

    def store(self) -> Result:
        # Everything is looked up under the lock, so that a denial or an erasure made meanwhile is obeyed.
        with nullcontext() if self.dry_run else transaction.atomic():
            self._find_agents()
            self._find_sessions()
            self._sort()
            if not self.dry_run:
                self._write()
        return self.result

    def _find_agents(self) -> None:
        names = {place.agent for place in self.places}
        agents = Agent.objects.filter(name__in=names).order_by("pk")
        self.agents = {a.name: a for a in (agents if self.dry_run else agents.select_for_update(no_key=True))}
        for name in sorted(names - set(self.agents)):
            self.agents[name] = Agent(name=name, pk=0) if self.dry_run else agent_named(name)
        lists = {name: (a.policy if a.pk else default_policy()).denied for name, a in self.agents.items()}
        self.denied = {p for p in self.places if p.chat and lists[p.agent] and lists[p.agent] & p.chat.names}

    def _find_sessions(self) -> None:
        wanted = {place: (self.agents[place.agent].pk, "", place.digest) for place in self.places if place.chat}
        chats = dict(bulk.matching(Chat, "agent realm digest", set(wanted.values()), "id"))
        self.chats = {place: chats[name][0] for place, name in wanted.items() if name in chats}
        keys = {place: (place.session_key, chat) for place, chat in self.chats.items()}
        sessions = dict(bulk.matching(Session, "key chat", set(keys.values()), "id"))
        self.sessions = {place: sessions[key][0] for place, key in keys.items() if key in sessions}

    def _sort(self) -> None:
        """Tell the new entries from the rest."""
        result, stored, twins = self.result, self._stored(), self._twins()
        erased = self._erased()
        for entry in self.entries:
            place, draft = entry.place, entry.draft
            name = (place.agent, place.digest, place.session_key, place.person)
            if self.denied and place in self.denied and not entry.restored:
                result.left_out[LeftOut.DENIED] += 1
            elif draft.key and (known := stored.get((name, draft.key))):
                if known[1] == draft.content or entry.restored or not draft.external_id:
                    result.repeats += 1
                else:
                    result.left_out[LeftOut.ID_TAKEN] += 1
            elif entry.alias and stored.get((name, entry.alias), (0, None))[1] == draft.content:
                result.repeats += 1
            elif id(entry) in erased:
                result.left_out[LeftOut.ERASED] += 1
            else:
                stored[name, draft.key] = (0, draft.content)
                self._sort_unknown(entry, stored, twins)

    def _sort_unknown(self, entry: Entry, stored: dict[Any, Any], twins: dict[Any, list[Any]]) -> None:
        place, draft = entry.place, entry.draft
        if unowned := place.unowned:
            pk, content = stored.get(((unowned.agent, unowned.digest, unowned.session_key, ""), draft.key), (0, ""))
            if pk and content == draft.content:
                return self.result.moves.append((entry, pk))
        for pk, key, person, session_key in twins.get(self._twin_name(entry), ()) if twins and entry.twin_by else ():
            if entry.twin_by == "external_id" and _is_made_up(session_key) and not _is_made_up(place.session_key):
                return self.result.moves.append((entry, pk))
            same_message = key == draft.key or not draft.external_id
            if entry.twin_by == "external_id" or (same_message and place.person in ("", person)):
                self.result.repeats += 1
                return None
        return self.result.new.append(entry)

    def _stored(self) -> dict[Any, tuple[int, str]]:
        """The id and text of what is stored under the keys of this batch."""
        wanted, shared = {}, set()
        for entry in self.entries:
            if not entry.place.chat:
                shared.add(entry.draft.key)
            for place in (entry.place, entry.place.unowned):
                if place and (session := self.sessions.get(place)):
                    name = (place.agent, place.digest, place.session_key, place.person)
                    for key in filter(None, (entry.draft.key, entry.alias)):
                        wanted[session, key, place.person] = (name, key)
        rows = bulk.matching(Observation, "session key person", wanted, "id content")
        stored = {wanted[probe]: row for probe, row in rows}
        notes = Observation.objects.filter(session=None, key__in=shared)
        for agent, session_key, person, key, *row in notes.values_list(
            "agent__name", "session_key", "person", "key", "pk", "content"
        ):
            stored[(agent, "", session_key, person), key] = row
        return stored

    def _twin_name(self, entry: Entry) -> tuple[Any, ...]:
        draft = entry.draft
        return getattr(draft, entry.twin_by), draft.at, self.agents[entry.place.agent].pk, draft.type, draft.content

    def _twins(self) -> dict[Any, list[Any]]:
        twins: dict[Any, list[Any]] = {}
        for by in {entry.twin_by for entry in self.entries} - {""}:
            wanted = {self._twin_name(entry)[:3] for entry in self.entries if entry.twin_by == by}
            # With the agent among its terms, SQLite would read every session's messages of that second.
            probes = {probe[:2] for probe in wanted} if by == "session_key" else wanted
            fields = "session_key at" if by == "session_key" else f"{by} at agent"
            for probe, row in bulk.matching(
                Observation, fields, probes, "agent_id type content id key person session_key"
            ):
                twins.setdefault((*probe[:2], *row[:3]), []).append(row[3:])
        return twins

    def _erased(self) -> set[int]:
        """The `id()` of each entry that an erasure mark names."""
        marked = {a.name: a.pk for a in self.agents.values() if ErasureMark.objects.filter(agent_id=a.pk).exists()}
        wanted: dict[tuple[int, str], list[int]] = {}
        for entry in self.entries if marked else ():
            if agent := marked.get(entry.place.agent):
                place, draft = entry.place, entry.draft
                people = (place.person, "") if place.unowned else (place.person,)
                keys = [key for key in (draft.key, entry.alias) if key]
                marks = [ErasureMark.by_key(place.session_key, person, key) for person in people for key in keys]
                for mark in (*marks, ErasureMark.by_content(draft.content, draft.at)):
                    wanted.setdefault((agent, mark), []).append(id(entry))
        return {each for probe, _ in bulk.matching(ErasureMark, "agent digest", wanted, "id") for each in wanted[probe]}

    def _write(self) -> None:
        new, moves = self.result.new, self.result.moves
        entries = [*new, *(entry for entry, _ in moves)]
        self._open_sessions(entries)
        for entry in entries:
            entry.draft.__dict__.update(
                agent_id=self.agents[entry.place.agent].pk, session_id=self.sessions.get(entry.place)
            )
        capture.store([entry.draft for entry in new])
        revisions = [{"observation_id": e.draft.pk, **revision} for e in new for revision in e.revisions]
        bulk.insert([bulk.new(Revision, revision) for revision in revisions])
        for entry in new:
            if entry.earlier_of:
                session_key, key = entry.earlier_of
                current = Observation.objects.filter(agent=entry.draft.agent_id, session__key=session_key, key=key)
                Observation.objects.filter(pk=entry.draft.pk).update(earlier_of=current.first())
        capture.move({pk: entry.draft for entry, pk in moves})

    def _open_sessions(self, entries: list[Entry]) -> None:
        chats: dict[tuple[str, str], Chat] = {}
        firsts: dict[Place, Observation] = {}
        latest: dict[int, Any] = {}
        for entry in entries:
            place, draft = entry.place, entry.draft
            if not place.chat:
                continue
            if place not in self.sessions:
                firsts.setdefault(place, draft)
            if known := self.chats.get(place):
                latest[known] = max(draft.at, latest.get(known, draft.at))
                continue
            if not (chat := chats.get((place.agent, place.digest))):
                values = {"agent_id": self.agents[place.agent].pk, "digest": place.digest, **place.chat._asdict()}
                values |= {"denied": place in self.denied, "first_seen": draft.at, "last_seen": draft.at}
                chat = chats[place.agent, place.digest] = bulk.new(Chat, values)
            chat.first_seen, chat.last_seen = min(chat.first_seen, draft.at), max(chat.last_seen, draft.at)
            chat.name = chat.name or entry.chat_name
        bulk.raise_to(Chat, "last_seen", latest)
        bulk.insert(list(chats.values()))
        keys = {p: (p.session_key, self.chats.get(p) or chats[p.agent, p.digest].pk) for p in firsts}
        sessions: dict[tuple[str, int], Session] = {}
        for place, (key, chat_id) in keys.items():
            if (key, chat_id) not in sessions:
                values = {"key": key, "chat_id": chat_id, "started_at": firsts[place].at}
                sessions[key, chat_id] = bulk.new(Session, values)
        bulk.insert(list(sessions.values()))
        self.sessions |= {place: sessions[key].pk for place, key in keys.items()}


def _is_made_up(session_key: str) -> bool:
    return f":{UNKNOWN_CHAT}-" in session_key
