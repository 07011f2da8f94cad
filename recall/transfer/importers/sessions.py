"""Finds and creates the agents, chats and sessions of many places at once."""

import random
from collections import defaultdict
from collections.abc import Collection
from functools import cache

from django.db.models import Exists, OuterRef

from policies.agents import agent_named, chat_row, default_policy
from policies.chats import ResolvedChat
from policies.models import Agent, Chat
from recall.models import Observation, Read, Session, Turn
from recall.store.pauses import History
from recall.transfer.importers.entries import Entry, Place
from recall.transfer.importers.places import is_made_up


class Sessions:
    """Good for one transaction, during which no policy of its agents can change."""

    def __init__(self, places: set[Place], *, dry_run: bool) -> None:
        names = {place.agent for place in places}
        found = Agent.objects.filter(name__in=names).order_by("pk")
        self.agents = {agent.name: agent for agent in (found if dry_run else found.select_for_update(no_key=True))}
        for name in sorted(names - set(self.agents)):
            self.agents[name] = Agent(name=name, pk=0) if dry_run else agent_named(name)
        lists = {name: (agent.policy if agent.pk else default_policy()).denied for name, agent in self.agents.items()}
        self.denied = {p for p in places if p.chat and not lists[p.agent].isdisjoint(p.chat.names)}

        digests = {place: (self.agents[place.agent].pk, place.chat.digest) for place in places if place.chat}
        rows = Chat.objects.filter(agent__in=self.agent_ids, realm="", digest__in={d for _, d in digests.values()})
        chats = {(row.agent_id, row.digest): row for row in rows}
        self.chats = {place: chats[digest] for place, digest in digests.items() if digest in chats}
        keys = {place.session_key for place in self.chats}
        sessions = {(s.chat_id, s.key): s for s in Session.objects.filter(key__in=keys, chat__in=chats.values())}
        self.found = {p: s for p, chat in self.chats.items() if (s := sessions.get((chat.pk, p.session_key)))}
        self._histories = {name: History(agent.pk) for name, agent in self.agents.items()}
        self._keys_of = cache(lambda chat: set(chat.sessions.values_list("key", flat=True)))

    @property
    def agent_ids(self) -> list[int]:
        return [agent.pk for agent in self.agents.values()]

    def is_paused(self, entry: Entry) -> bool:
        """Whether memory is off there now, or was when it was said."""
        place, at = entry.place, None if entry.undated else entry.draft.at
        if any(row and row.paused for row in (self.chats.get(place), self.found.get(place))):
            return True
        if not (place.chat and (history := self._histories[place.agent])):
            return False
        if place.chosen and history.covers(place.session_key, place.chat._replace(person=""), "", at):
            return True
        keys = {place.session_key}
        if place in self.chats and (entry.twin_by == "chat" or is_made_up(place.session_key)):
            keys |= self._keys_of(self.chats[place])  # The file does not say which of them it was in.
        return any(history.covers(key, place.chat, place.person, at) for key in keys)

    def open(self, entries: list[Entry]) -> None:
        """Create what these entries lack, and give their drafts an agent and a session."""
        by_chat: defaultdict[tuple[str, ResolvedChat], list[Entry]] = defaultdict(list)
        for entry in entries:
            entry.draft.agent_id = self.agents[entry.place.agent].pk
            if entry.place.chat:
                by_chat[entry.place.agent, entry.place.chat].append(entry)
        new: dict[tuple[int, str], Session] = {}
        for (agent, chat), here in by_chat.items():
            row = self._seen(self.agents[agent], chat, here)
            for entry in here:
                if entry.place not in self.found:
                    # An erasure marks a session by its key and start, so no two may share both.
                    start, key = entry.draft.at.replace(microsecond=random.randrange(10**6)), entry.place.session_key
                    session = Session(chat=row, key=key, started_at=start, extra=entry.session_extra)
                    self.found[entry.place] = new.setdefault((row.pk, key), session)
        Session.objects.bulk_create(new.values())
        for entry in entries:
            entry.draft.session = self.found.get(entry.place)

    def _seen(self, agent: Agent, chat: ResolvedChat, entries: list[Entry]) -> Chat:
        times = [entry.draft.at for entry in entries]
        if row := self.chats.get(entries[0].place):
            Chat.objects.filter(pk=row.pk, last_seen__lt=max(times)).update(last_seen=max(times))
        else:
            row = chat_row(agent, chat, name=next(filter(None, (entry.chat_name for entry in entries)), ""))
            Chat.objects.filter(pk=row.pk).update(first_seen=min(times), last_seen=max(times))
        return row


def close_empty(ids: Collection[int]) -> None:
    """Remove the sessions and chats that a move has emptied, so that the wrong person is not listed for them."""
    sessions = Session.objects.filter(pk__in=ids)
    chats = list(sessions.values_list("chat", flat=True))
    used = [Exists(model.objects.filter(session=OuterRef("pk"))) for model in (Observation, Turn, Read)]
    sessions.filter(*(~each for each in used), paused=False).delete()
    Chat.objects.filter(pk__in=chats, paused=False, sessions=None).delete()
