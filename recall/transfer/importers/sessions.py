"""Finds and creates the agents, chats and sessions of many places at once."""

import random
from datetime import datetime
from typing import Any

from policies.agents import agent_named, default_policy, marks
from policies.models import Agent, Chat, ChatName
from recall.models import Session
from recall.store import bulk
from recall.transfer.importers.entries import Entry, Place


class _Chat(bulk.Light, model=Chat):
    pass


class _ChatName(bulk.Light, model=ChatName):
    pass


class _Session(bulk.Light, model=Session):
    pass


class Sessions:
    """Good for one transaction, during which no policy of its agents can change."""

    def __init__(self, places: set[Place], *, dry_run: bool) -> None:
        names = {place.agent for place in places}
        found = Agent.objects.filter(name__in=names).order_by("pk")
        self.agents = {agent.name: agent for agent in (found if dry_run else found.select_for_update(no_key=True))}
        for name in sorted(names - set(self.agents)):
            self.agents[name] = Agent(name=name, pk=0) if dry_run else agent_named(name)
        self.agent_ids = {name: agent.pk for name, agent in self.agents.items()}
        self.policies = {name: agent.policy if agent.pk else default_policy() for name, agent in self.agents.items()}
        lists = {name: policy.denied for name, policy in self.policies.items()}
        self.denied = {p for p in places if p.chat and lists[p.agent] and not lists[p.agent].isdisjoint(p.chat.names)}

        wanted = {place: (self.agent_ids[place.agent], "", place.digest) for place in places if place.chat}
        chats = dict(bulk.matching(Chat, "agent realm digest", set(wanted.values()), "id paused"))
        self.chat_ids = {place: chats[name][0] for place, name in wanted.items() if name in chats}
        keys = {place: (place.session_key, chat) for place, chat in self.chat_ids.items()}
        sessions = dict(bulk.matching(Session, "key chat", set(keys.values()), "id paused"))
        self.ids = {place: sessions[key][0] for place, key in keys.items() if key in sessions}
        self.paused = {p for p, key in keys.items() if chats[wanted[p]][1] or (key in sessions and sessions[key][1])}

    def open(self, entries: list[Entry]) -> None:
        """Create what these entries lack, and give their drafts the ids."""
        by_place: dict[Place, list[Entry]] = {}
        for entry in entries:
            by_place.setdefault(entry.place, []).append(entry)
        in_chats = {place: here for place, here in by_place.items() if place.chat}
        self._open_chats(in_chats)
        new: dict[tuple[str, int], Session] = {}
        keys = {place: (place.session_key, self.chat_ids[place]) for place in in_chats if place not in self.ids}
        for place, key in keys.items():
            first = by_place[place][0]
            # An erasure marks a session by its key and start, so no two may share both.
            started_at = first.draft.at.replace(microsecond=random.randrange(10**6))
            values = {"key": key[0], "chat_id": key[1], "started_at": started_at, "extra": first.session_extra}
            new.setdefault(key, _Session.of(values))
        bulk.insert(Session, list(new.values()))
        self.ids |= {place: new[key].id for place, key in keys.items()}
        for place, here in by_place.items():
            ids = {"agent_id": self.agent_ids[place.agent], "session_id": self.ids.get(place)}
            for entry in here:
                entry.draft.__dict__.update(ids)

    def _open_chats(self, by_place: dict[Place, list[Entry]]) -> None:
        new: dict[tuple[str, str], Chat] = {}
        latest: dict[int, datetime] = {}
        for place, entries in by_place.items():
            times = [entry.draft.at for entry in entries]
            if known := self.chat_ids.get(place):
                latest[known] = max(*times, latest.get(known, times[0]))
                continue
            if not (chat := new.get((place.agent, place.digest))):
                chat = new[place.agent, place.digest] = self._chat(place, times[0])
            chat.first_seen, chat.last_seen = min(chat.first_seen, *times), max(chat.last_seen, *times)
            chat.name = chat.name or next((entry.chat_name for entry in entries if entry.chat_name), "")
        bulk.raise_to(Chat, "last_seen", latest)
        bulk.insert(Chat, list(new.values()))
        ids = [({"chat_id": chat.id, "agent_id": chat.agent_id}, chat.resolved.names) for chat in new.values()]
        bulk.insert(ChatName, [_ChatName.of(of | {"name": name}) for of, names in ids for name in names])
        self.chat_ids |= {place: new[place.agent, place.digest].id for place in by_place if place not in self.chat_ids}

    def _chat(self, place: Place, at: datetime) -> Chat:
        """The row that `policies.agents.chat_row` would make."""
        assert place.chat
        denied, standing = marks(self.policies[place.agent], place.chat, place.agent)
        values: dict[str, Any] = {"agent_id": self.agent_ids[place.agent], "digest": place.digest}
        values |= {"denied": denied, "standing": standing, "first_seen": at, "last_seen": at}
        return _Chat.of(values | place.chat._asdict() | {"resolved": place.chat})
