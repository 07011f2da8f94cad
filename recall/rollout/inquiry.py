"""The chats that somebody means by a session key, an id or a name."""

from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import Q

from policies import pauses
from policies.agents import default_policy
from policies.chats import ResolvedChat, is_incognito
from policies.explain import imagine
from policies.models import Agent, Chat, ChatName, Shutoff
from recall.audit import directory
from recall.models import Alias, Session
from recall.rollout import roster
from recall.rollout.standing import Hold, Standing
from recall.store.planner import unindexed

MOST = 10


class Match(NamedTuple):
    agent: Agent
    standing: Standing
    row: Chat | None = None  # None if it has not been seen.
    speaker: str = ""  # The member of a group who was asked about.


@dataclass
class Inquiry:
    text: str
    agents: list[Agent]
    provider: str = ""
    type: str = ""

    def matches(self) -> list[Match]:
        """Up to MOST + 1, those with that key or id first. Raises pydantic.ValidationError."""
        text = self.text
        sessions = Session.objects.filter(key__in={text, text.lower()})
        by_id = Q(pk__in=sessions.values("chat")) | Q(pk__in=ChatName.objects.filter(name=text.lower()).values("chat"))
        people, places = directory.named(text)
        spoken = Alias.objects.filter(person__in=people)
        by_name = Q(pk__in=places) | Q(pk__in=spoken.values("chat"))
        rows = self._seen(by_id)
        exact = {row.pk for row in rows}
        rows = [*rows, *self._seen(by_name & ~by_id)][: MOST + 1]
        if not rows:
            # A list takes no name and no person, so there is no advice to give for one.
            known = roster.seen().filter(by_name).exists() and not roster.seen().filter(by_id).exists()
            return [] if known or (len(text.split()) > 1 and ":" not in text) else self._imagined()
        keyed: dict[int, bool] = dict(sessions.filter(chat__in=exact).values_list("chat_id", "paused"))
        members = spoken.filter(chat__in=[row.pk for row in rows if not row.person]).exclude(chat__in=exact | places)
        speakers: dict[int, str] = dict(members.order_by("last_seen").values_list("chat_id", "person"))
        held, found = roster.holds(Chat.objects.filter(pk__in=[row.pk for row in rows])), []
        for row in rows:
            holds, speaker = set(held.get(row.pk, ())), speakers.get(row.pk, "")
            if row.pk in keyed:
                holds = holds - {Hold.SESSION, Hold.SOME_SESSIONS} | ({Hold.SESSION} if keyed[row.pk] else set())
            if speaker:
                holds = holds - {Hold.SOME_PEOPLE} | ({Hold.PERSON} if pauses.holds(row.agent, speaker) else set())
            found.append(Match(row.agent, self._standing(row.agent, row.resolved, holds), row, speaker))
        return found

    def _seen(self, condition: Q) -> list[Chat]:
        narrowed = {name: value.lower() for name in ("provider", "type") if (value := getattr(self, name))}
        within = unindexed(agent__in=[agent for agent in self.agents if agent.pk], **narrowed)
        return list(roster.seen().filter(condition, within).select_related("agent").order_by("-last_seen")[: MOST + 1])

    def _imagined(self) -> list[Match]:
        found = []
        for agent in self.agents[: MOST + 1]:
            for chat in imagine(agent.name, self.text, provider=self.provider, type=self.type):
                holds = {Hold.PERSON} if agent.pk and pauses.holds(agent, chat.person) else set()
                # A new session of a chat that an operator has paused is paused too.
                if agent.pk and agent.chats.filter(realm="", digest=chat.digest, paused=True).exists():
                    holds.add(Hold.OPERATOR)
                found.append(Match(agent, self._standing(agent, chat, holds)))
        return found

    def _standing(self, agent: Agent, chat: ResolvedChat, holds: set[Hold]) -> Standing:
        return Standing.of(
            agent.policy if agent.pk else default_policy(),
            chat,
            agent=agent.name,
            holds=tuple(each for each in Hold if each in holds),
            switched_on=not Shutoff.objects.exists(),
            incognito=is_incognito(self.text),
        )
