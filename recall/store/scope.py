"""Who may see what. Every read on behalf of a chat starts here."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from django.db.models import Q, QuerySet

from policies.chats import ResolvedChat
from policies.models import Agent
from policies.people import identities
from policies.policy import Policy
from policies.prepared import Prepared, given
from recall.models import SHARED, Observation
from recall.store.planner import unindexed


class Weighed(NamedTuple):
    """A candidate, as a turn's record has it."""

    id: int
    score: float
    cut: str | None
    snippet: str


@dataclass(frozen=True)
class Scope:
    """The agent's shared notes and, within one realm, a session, some pools and perhaps every private chat."""

    agent_id: int | None
    realm: str = ""
    session_id: int | None = None
    pools: tuple[str, ...] = ()
    all_private: bool = False
    without: frozenset[int] = frozenset()  # Messages that the model still has.
    before_id: int | None = None  # For replay: only what was stored before this observation.
    as_of: datetime | None = None  # For replay: memories read as they did then. See `rewound`.
    edited_since: tuple[Weighed, ...] = ()  # For replay: see recall.search.rewind.
    flipped: frozenset[int] = frozenset()  # For replay: the chats whose `denied` a draft reverses.

    def observations(self, *, muted: bool = False, few: bool = False) -> QuerySet[Observation]:
        """`few` promises a further filter whose index narrows more than the agent's does."""
        if self.agent_id is None:
            return Observation.objects.none()
        agent = unindexed(agent_id=self.agent_id) if few else Q(agent_id=self.agent_id)
        return Observation.objects.filter(self._rule(), agent, muted=muted)

    def among(self, ids: Iterable[int]) -> dict[int, Observation]:
        """Those of these observations that are in scope, by id. Every search ends here, so its SQL is made once."""
        wanted = [pk for pk in set(ids) - self.without if self.before_id is None or pk < self.before_id]
        if self.agent_id is None or not wanted:
            return {}
        values = {"agent": self.agent_id, "realm": self.realm, "session": self.session_id}
        values |= {f"pool{n}": pool for n, pool in enumerate(self.pools)} | {
            f"id{n}": pk for n, pk in enumerate(wanted)
        }
        query = _among(len(wanted), len(self.pools), self.all_private, self.flipped)
        return {memory.pk: memory for memory in query.all(**values)}

    def _rule(self) -> Q:
        near = Q(pool__in=self.pools)
        if self.session_id is not None:
            near |= Q(session_id=self.session_id)
        if self.all_private:
            near |= Q(private=True)
        source = Q(session__chat__denied=False)
        if self.flipped:
            source ^= Q(session__chat__in=self.flipped)
        visible = Q(pool=SHARED, realm="") | Q(near, source, realm=self.realm)
        if self.before_id is not None:
            visible &= Q(pk__lt=self.before_id)
        return visible & ~Q(pk__in=self.without) if self.without else visible

    def rewound(self, memory: Observation) -> Observation:
        """`memory` with the words that it had at `as_of`. It must not be saved."""
        if self.as_of:
            then = memory.version_at(self.as_of)
            memory.title, memory.content = then.title, then.content
        return memory


NOTHING = Scope(agent_id=None)


@lru_cache(maxsize=256)
def _among(ids: int, pools: int, all_private: bool, flipped: frozenset[int]) -> Prepared[Observation]:
    names = tuple(given(f"pool{n}") for n in range(pools))
    rule = Scope(None, given("realm"), given("session"), names, all_private, flipped=flipped)._rule()
    found = Observation.objects.filter(rule, unindexed(agent_id=given("agent")), muted=False)
    return Prepared(found.filter(pk__in=[given(f"id{n}") for n in range(ids)]))


def pool_of(chat: ResolvedChat) -> str:
    """The name under which a chat's memories are kept together with those of its person or group."""
    if chat.private:
        return person_pool(chat.person) if chat.person else ""
    return f"{chat.type}/{chat.provider}:{chat.parent_id}" if chat.type and chat.chat_id else ""


def person_pool(person: str) -> str:
    return f"person/{person}"


def scope_of(agent: Agent, policy: Policy, chat: ResolvedChat, *, session_id: int | None, realm: str = "") -> Scope:
    """What a chat that passed the gate may recall."""
    own = (pool,) if (pool := pool_of(chat)) else ()
    if not chat.private:
        return Scope(agent.pk, realm, session_id, own)
    people = identities(agent, chat.person) if chat.person and agent.pk and not realm else []
    # Nobody can tell who holds an API key, so it has just its own saves until it is tied to a person.
    if is_key(chat.person) and (len(people) < 2 or policy.remember_across == "off"):
        return Scope(agent.pk, realm, session_id, own)
    if policy.remember_across == "off":
        return Scope(agent.pk, realm, session_id)
    pools = tuple(map(person_pool, people)) or own
    return Scope(agent.pk, realm, session_id, pools, all_private=policy.remember_across == "all_private")


def key_person(key_id: int) -> str:
    """An API key as a person. With no colon in it, it equals no sender."""
    return f"key#{key_id}"


def is_key(person: str) -> bool:
    return person.startswith("key#") and ":" not in person
