"""Whose memories a change of policy shows to whom. It asks for each chat's reach, before and after."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from django.db.models import Exists, OuterRef

from policies.chats import ResolvedChat
from policies.gate import Reason, Verdict
from policies.models import Agent
from policies.policy import Policy
from recall.models import Observation, Session
from recall.store.scope import pool_of, reach_of


class Move(NamedTuple):
    """A chat, with the gate's verdict before and after a change."""

    pk: int
    name: str
    chat: ResolvedChat
    before: Verdict
    after: Verdict

    def __str__(self) -> str:
        return self.name or self.chat.own_id or self.chat.chat_id or self.chat.person or self.chat.provider


class Exposure(NamedTuple):
    """Each of `readers` can recall the memories of each of `sources`."""

    sources: list[Move]
    readers: list[Move]
    across_people: bool = False


class _Side(NamedTuple):
    """Under one policy: the chats that read their own pool, those that read every private chat, and the denied."""

    near: set[int]
    wide: set[int]
    denied: set[int]


def exposures(agent: Agent, moves: list[Move], before: Policy, after: Policy) -> tuple[list[Exposure], list[Exposure]]:
    """What would become visible from other chats, and what would no longer be."""
    circles = {identity: str(circle) for identity, circle in agent.links.values_list("identity", "circle")}
    members = defaultdict(list)
    for identity, circle in circles.items():
        members[circle].append(identity)
    linked = {identity: members[circle] for identity, circle in circles.items()}
    names = [circles.get(move.chat.person) or pool_of(move.chat) for move in moves]
    sizes, pools = Counter(names), defaultdict(list)
    for name, move in zip(names, moves, strict=True):
        if name and sizes[name] > 1:
            pools[name].append(move)
    together = list(pools.values())
    # A chat that stands alone matters only where private chats are shared.
    involved = moves
    if "all_private" not in (before.remember_across, after.remember_across):
        involved = [move for pool in together for move in pool]
    if not involved:
        return [], []
    old = _side(before, ((move, move.before) for move in involved), linked)
    new = _side(after, ((move, move.after) for move in involved), linked)
    stored = Exists(Observation.objects.filter(session=OuterRef("pk")))
    with_memories = set(Session.objects.filter(stored, chat__agent=agent).values_list("chat_id", flat=True))
    shown, hidden = (
        [*_across_people(involved, with_memories, *sides), *_within_pools(together, with_memories, *sides)]
        for sides in ((old, new), (new, old))
    )
    return shown, hidden


def _side(policy: Policy, verdicts: Iterator[tuple[Move, Verdict]], linked: dict[str, list[str]]) -> _Side:
    side = _Side(set(), set(), set())
    denial = Reason.CHAT_DENIED
    for move, verdict in verdicts:
        if denial in verdict.failures:
            side.denied.add(move.pk)
        elif verdict.paths and not verdict.shadow:
            reach = reach_of(policy, move.chat, people := linked.get(move.chat.person, []))
            if reach.all_private:
                side.wide.add(move.pk)
            if reach.all_private or len(reach.pools) >= max(len(people), 1):
                side.near.add(move.pk)
    return side


def _across_people(moves: list[Move], stored: set[int], old: _Side, new: _Side) -> Iterator[Exposure]:
    sources = [move for move in moves if move.pk in stored and move.chat.private and move.pk not in new.denied]
    for exposure in _newly(sources, [move for move in moves if move.pk in new.wide], old.denied, old.wide):
        yield exposure._replace(across_people=True)


def _within_pools(pools: list[list[Move]], stored: set[int], old: _Side, new: _Side) -> Iterator[Exposure]:
    for members in pools:
        sources = [move for move in members if move.pk in stored and move.pk not in new.denied]
        readers = [move for move in members if move.pk in new.near and move.pk not in new.wide]
        yield from _newly(sources, readers, old.denied, old.near)


def _newly(sources: list[Move], readers: list[Move], was_denied: set[int], read: set[int]) -> Iterator[Exposure]:
    """A new source is new to every reader, and an old one to the new readers."""
    pairs = (
        ([move for move in sources if move.pk in was_denied], readers),
        ([move for move in sources if move.pk not in was_denied], [move for move in readers if move.pk not in read]),
    )
    for whose, to in pairs:
        if whose and to and not (len(whose) == len(to) == 1 and whose[0].pk == to[0].pk):
            yield Exposure(whose, to)
