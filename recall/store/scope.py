"""Who may see what. Every read on behalf of a chat starts here."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from operator import or_
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet

from policies.chats import ResolvedChat
from policies.models import Agent
from policies.people import identities
from policies.policy import Policy
from policies.prepared import Prepared, given
from recall.models import SHARED, Observation
from recall.store.planner import unindexed
from recall.store.scope_rules import Rule


class Partition(NamedTuple):
    """The memories of an agent that have these values. Each reader of a scope spells just that in its own way."""

    rule: Rule
    values: dict[str, Any]  # By a field of Observation: realm, pool, session_id or private.
    from_chats: bool = True  # Then a memory counts only while the chat that it came from is not denied.

    def holds(self, memory: Observation) -> bool:
        return all(getattr(memory, name) == value for name, value in self.values.items())


@dataclass(frozen=True)
class Scope:
    """The agent's shared notes and, within one realm, a session, some pools and perhaps every private chat."""

    agent_id: int | None
    realm: str = ""
    session_id: int | None = None
    pools: tuple[str, ...] = ()
    all_private: bool = False
    limit: Rule = Rule.OTHER_PERSON  # What keeps the other private chats out.
    without: frozenset[int] = frozenset()  # Messages that the model still has.
    before_id: int | None = None  # Only what was stored before this observation.
    denied: frozenset[int] | None = None  # The chats that are no source, if not those that the policy denies now.

    @cached_property
    def partitions(self) -> list[Partition]:
        """All that the scope is made of."""
        partitions = [Partition(Rule.SHARED, {"realm": "", "pool": SHARED}, from_chats=False)]
        if self.session_id is not None:
            partitions.append(Partition(Rule.SESSION, {"session_id": self.session_id}))
        partitions += [Partition(Rule.POOL, {"realm": self.realm, "pool": pool}) for pool in self.pools]
        if self.all_private:
            partitions.append(Partition(Rule.ONE_OWNER, {"realm": self.realm, "private": True}))
        return partitions

    def observations(self, *, muted: bool = False, few: bool = False) -> QuerySet[Observation]:
        """`few` promises a further filter whose index narrows more than the agent's does."""
        if self.agent_id is None:
            return Observation.objects.none()
        agent = unindexed(agent_id=self.agent_id) if few else Q(agent_id=self.agent_id)
        found = Observation.objects.filter(_within(self.partitions, self.denied), agent, muted=muted)
        found = found if self.before_id is None else found.filter(pk__lt=self.before_id)
        return found.exclude(pk__in=self.without) if self.without else found

    def among(self, ids: Iterable[int]) -> dict[int, Observation]:
        """Those of these observations that are in scope, by id. Every search ends here, so its SQL is made once."""
        wanted = [pk for pk in set(ids) if not self._leaves_out(pk)]
        if self.agent_id is None or not wanted:
            return {}
        wanted += [0] * ((1 << (len(wanted) - 1).bit_length()) - len(wanted))  # So few statements serve any number.
        shape = tuple((rule, tuple(values), from_chats) for rule, values, from_chats in self.partitions)
        named = {f"{name}{n}": value for n, part in enumerate(self.partitions) for name, value in part.values.items()}
        named |= {f"id{n}": pk for n, pk in enumerate(wanted)}
        found = _among(len(wanted), shape, self.denied).all(agent=self.agent_id, **named)
        return {memory.pk: memory for memory in found}

    def explain(self, memory: Observation) -> Rule:
        """The rule that lets a memory in, or the first that keeps it out."""
        if self.agent_id is None:
            return Rule.NO_MEMORY
        if memory.agent_id != self.agent_id:
            return Rule.OTHER_AGENT
        if not (partition := next((each for each in self.partitions if each.holds(memory)), None)):
            return self._apart(memory)
        if partition.from_chats and not self._is_source(memory):
            return Rule.DENIED
        return self._leaves_out(memory.pk) or (Rule.MUTED if memory.muted else partition.rule)

    def _is_source(self, memory: Observation) -> bool:
        if not (session := memory.session):
            return False
        return not session.chat.denied if self.denied is None else session.chat_id not in self.denied

    def _leaves_out(self, pk: int) -> Rule | None:
        if self.before_id is not None and pk >= self.before_id:
            return Rule.LATER
        return Rule.IN_HISTORY if pk in self.without else None

    def _apart(self, memory: Observation) -> Rule:
        if memory.realm != self.realm:
            return Rule.OTHER_REALM
        if not memory.private:
            return Rule.OTHER_GROUP if self.limit is Rule.PRIVATE_IN_GROUP else Rule.GROUP_IN_PRIVATE
        if self.limit is not Rule.OTHER_PERSON:
            return self.limit
        return Rule.API_KEY if is_key(memory.person) else Rule.OTHER_PERSON if memory.pool else Rule.NO_PERSON_THERE


NOTHING = Scope(agent_id=None)


def _within(partitions: Iterable[Partition], denied: frozenset[int] | None) -> Q:
    source = (
        Q(session__chat__denied=False) if denied is None else Q(session__isnull=False) & ~Q(session__chat__in=denied)
    )
    return reduce(or_, (Q(**part.values) & (source if part.from_chats else Q()) for part in partitions))


@lru_cache(maxsize=256)
def _among(ids: int, shape: tuple, denied: frozenset[int] | None) -> Prepared[Observation]:
    partitions = [
        Partition(rule, {name: given(f"{name}{n}") for name in names}, from_chats)
        for n, (rule, names, from_chats) in enumerate(shape)
    ]
    found = Observation.objects.filter(_within(partitions, denied), unindexed(agent_id=given("agent")), muted=False)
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
    people = identities(agent, chat.person) if chat.private and chat.person and agent.pk and not realm else []
    return Scope(agent.pk, realm, session_id, *reach_of(policy, chat, people))


class Reach(NamedTuple):
    """How far a chat reads beyond its own session."""

    pools: tuple[str, ...]
    all_private: bool
    limit: Rule


def reach_of(policy: Policy, chat: ResolvedChat, people: Sequence[str]) -> Reach:
    """`people` are the identities that are linked as the chat's person, that person's own among them."""
    own = (pool,) if (pool := pool_of(chat)) else ()
    if not chat.private:
        return Reach(own, False, Rule.PRIVATE_IN_GROUP)
    if policy.remember_across == "off":
        return Reach(own if is_key(chat.person) else (), False, Rule.ACROSS_OFF)
    # Nobody can tell who holds an API key, so it has just its own saves until it is tied to a person.
    if is_key(chat.person) and len(people) < 2:
        return Reach(own, False, Rule.API_KEY)
    limit = Rule.OTHER_PERSON if chat.person else Rule.NO_PERSON_HERE
    return Reach(tuple(map(person_pool, people)) or own, policy.remember_across == "all_private", limit)


def key_person(key_id: int) -> str:
    """An API key as a person. With no colon in it, it equals no sender."""
    return f"key#{key_id}"


def is_key(person: str) -> bool:
    return person.startswith("key#") and ":" not in person
