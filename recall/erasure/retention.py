"""Erasing what has outlived an agent's `retention_days` or `audit_days`, and nothing else."""

import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from itertools import takewhile

from django.db.models import QuerySet
from django.utils import timezone

from policies.batches import batches
from policies.models import Agent
from policies.policy import Policy
from recall import erasure
from recall.erasure.removal import Removal, paced
from recall.models import MESSAGE_TYPES, Erasure, Observation, Turn
from recall.store import aliases, statistics
from recall.store.planner import unindexed

ROUND = 20_000  # The most rows of each kind between two looks at the other agents.

_resting: dict[tuple[int, str], float] = {}  # Until when, for each agent and policy.


@dataclass(frozen=True)
class Expiring:
    messages: int
    turns: int


def count(agent: Agent, policy: Policy) -> Expiring:
    """What `policy` would remove from the agent right now."""
    return Expiring(_messages(agent, policy).count(), sum(turns.count() for turns in _turns(agent, policy)))


def enforce() -> None:
    """A running server's job. It rests in proportion to its work, since something is always about to expire."""
    for agent in Agent.objects.all():
        started = time.monotonic()
        if _resting.get((agent.pk, agent.policy_digest), 0) <= started and expire(agent) < ROUND:
            now = time.monotonic()
            _resting[agent.pk, agent.policy_digest] = now + min(30 * (now - started), 600)


def expire(agent: Agent) -> int:
    """Erase one round of what has expired, and say how much that was."""
    policy = agent.policy
    messages = list(_messages(agent, policy).values_list("pk", flat=True)[:ROUND])
    turns = [pk for each in _turns(agent, policy) for pk in each.values_list("pk", flat=True)[:ROUND]]
    # One row for each agent keeps the totals, and tells a restarted server that the files are still to be cleared.
    rows = agent.erasures.filter(kind=Erasure.Kind.EXPIRED)
    if not (messages or turns or rows.filter(state=Erasure.State.ERASING).exists()):
        return 0
    row = rows.first() or agent.erasures.create(kind=Erasure.Kind.EXPIRED, state=Erasure.State.ERASING)
    rows.update(state=Erasure.State.ERASING)
    totals = Counter(row.counts)
    for many in batches(turns):
        for batch in _while_in_force(agent, many):
            Turn.objects.filter(pk__in=batch).delete()
            totals["turns"] += len(batch)
        statistics.recount(many)
    for batch in _while_in_force(agent, messages):
        Removal(agent, expiry=True).remove(batch)
        totals["memories"] += len(batch)
    aliases.prune(agent)
    rows.update(state=Erasure.State.PURGING, counts=totals)
    erasure.resume()
    return len(messages) + len(turns)


def _while_in_force(agent: Agent, ids: list[int]) -> Iterator[list[int]]:
    """An operator who sees a mistake and takes the setting back stops the round."""
    unchanged = Agent.objects.filter(pk=agent.pk, version=agent.version)
    return takewhile(lambda _: unchanged.all().exists(), paced(ids))


def _messages(agent: Agent, policy: Policy) -> QuerySet[Observation]:
    if policy.retention_days is None:
        return Observation.objects.none()
    cutoff = timezone.now() - timedelta(days=policy.retention_days)
    return agent.observations.filter(at__lt=cutoff, type__in=MESSAGE_TYPES.values())


def _turns(agent: Agent, policy: Policy) -> list[QuerySet[Turn]]:
    """A record is as old as its message, but a date in the future does not keep it for longer."""
    if policy.audit_days is None:
        return []
    cutoff = timezone.now() - timedelta(days=policy.audit_days)
    return [agent.turns.filter(at__lt=cutoff), agent.turns.filter(unindexed(at__gte=cutoff), recorded_at__lt=cutoff)]
