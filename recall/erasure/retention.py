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
from recall.erasure import files
from recall.erasure.removal import Removal, paced
from recall.models import MESSAGE_TYPES, Erasure, Observation, Read, Turn
from recall.search import caches
from recall.store import aliases, statistics
from recall.store.planner import unindexed

ROUND = 20_000  # The most rows of each kind between two looks at the other agents.
IDLE_SECONDS = 0.01  # What one look round may spend on agents whose policy has not changed.

_next_look: dict[tuple[int, str], float] = {}  # For each agent and policy.


@dataclass(frozen=True)
class Expiring:
    messages: int
    turns: int


def count(agent: Agent, policy: Policy) -> Expiring:
    """What `policy` would remove from the agent right now."""
    return Expiring(_messages(agent, policy).count(), sum(turns.count() for turns in _turns(agent, policy)))


def enforce() -> None:
    """A running server's job. A new policy is enforced at once. Otherwise agents take turns, so many cost no more."""
    began = time.monotonic()
    for key in sorted(Agent.objects.values_list("pk", "policy_digest"), key=lambda key: _next_look.get(key, 0)):
        started = time.monotonic()
        if key in _next_look and (started < _next_look[key] or started - began > IDLE_SECONDS):
            break
        if expire(Agent.objects.get(pk=key[0])) < ROUND:
            # Something is always about to expire, so it rests in proportion to its work.
            _next_look[key] = time.monotonic() + min(30 * (time.monotonic() - started), 600)
        else:
            _next_look.pop(key, None)


def expire(agent: Agent) -> int:
    """Erase one round of what has expired, and say how much that was."""
    policy = agent.policy
    messages = list(_messages(agent, policy).values_list("pk", flat=True)[:ROUND])
    turns = [pk for each in _turns(agent, policy) for pk in each.values_list("pk", flat=True)[:ROUND]]
    reads = list(_reads(agent, policy).values_list("pk", flat=True)[:ROUND])
    # One row for each agent keeps the totals, and tells a restarted server that the files are still to be cleared.
    rows = agent.erasures.filter(kind=Erasure.Kind.EXPIRED)
    if not (messages or turns or reads or rows.filter(state=Erasure.State.ERASING).exists()):
        return 0
    row = rows.first() or agent.erasures.create(kind=Erasure.Kind.EXPIRED, state=Erasure.State.ERASING)
    rows.update(state=Erasure.State.ERASING, requested_at=timezone.now())
    totals = Counter(row.counts)
    for many in batches(turns):
        for batch in _while_in_force(agent, many):
            Turn.objects.filter(pk__in=batch).delete()
            totals["turns"] += len(batch)
        statistics.recount(many)
    for batch in _while_in_force(agent, reads):
        Read.objects.filter(pk__in=batch).delete()
    for batch in _while_in_force(agent, messages):
        Removal(agent, expiry=True).remove(batch)
        totals["memories"] += len(batch)
    aliases.prune(agent)
    rows.update(state=Erasure.State.PURGING, counts=totals, clear_at=row.clear_at or files.quietest_hour())
    caches.purge()
    return len(messages) + len(turns) + len(reads)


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


def _reads(agent: Agent, policy: Policy) -> QuerySet[Read]:
    if policy.audit_days is None:
        return Read.objects.none()
    return agent.reads.filter(at__lt=timezone.now() - timedelta(days=policy.audit_days))
