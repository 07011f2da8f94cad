"""Counts of an agent's turns over time.

Turns are tallied in batches, in the background, so that a turn pays nothing. The few that are not yet are counted on
the spot, so figures are never behind.
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from django.db import transaction
from django.db.models import Max, QuerySet
from django.utils import timezone

from policies.models import Agent
from recall.models import Lane, Outcome, Recalled, Tally, Turn
from recall.store.planner import unindexed

BATCH = 1000
SETTLED = timedelta(minutes=1)  # After this, no turn with a lower id is still waiting to be committed.
MEMORIES_KEPT = 20  # In one tally.
MS_STEPS = sorted({step * 10**power // 10 for power in range(6) for step in (10, 12, 15, 20, 25, 30, 40, 50, 60, 80)})
FOUND = (Lane.TRIGGER, Lane.DEEP, Lane.POINTER)  # The profile is in nearly every turn, so it says nothing here.

Hour = tuple[int, int]  # An agent's id, and hours since 1970.


@dataclass
class Period:
    """`counts` has `turns`, `shadow`, `injected`, `chars`, each outcome and reason, and each step of MS_STEPS.

    Each outcome is also counted after `shadow:` or `injected:`, and so are the injected `pointer` and `profile`.
    """

    since: datetime
    until: datetime
    counts: Counter[str] = field(default_factory=Counter)

    def ms(self, share: float) -> int | None:
        """A time that at least this share of the turns that ran recall stayed under."""
        left = share * sum(self.counts[str(step)] for step in MS_STEPS)
        for step in MS_STEPS if left else ():
            if (left := left - self.counts[str(step)]) <= 0:
                return step
        return None

    @property
    def mean_chars(self) -> int | None:
        return round(self.counts["chars"] / self.counts["injected"]) if self.counts["injected"] else None


@dataclass
class Series:
    periods: list[Period]
    whole: Period
    memories: Counter[int] = field(default_factory=Counter)  # The number of turns that recalled each, by id.
    memories_cut: bool = False  # Whether those are lower bounds, since a tally keeps only its most recalled.

    @classmethod
    def over(cls, edges: Sequence[datetime]) -> "Series":
        return cls([Period(*pair) for pair in pairwise(edges)], Period(edges[0], edges[-1]))

    def add(self, hour: int, counts: dict[str, int]) -> None:
        at = bisect_right(self.periods, hour * 3600.0, key=lambda period: period.since.timestamp()) - 1
        if at >= 0 and hour * 3600 < self.whole.until.timestamp():
            self.periods[at].counts.update(counts)
            self.whole.counts.update(counts)


def edges(days: int) -> list[datetime]:
    """The bounds of the latest periods: hours for up to two days, else the reader's days, to a whole hour of UTC."""
    now = timezone.now()
    if days <= 2:
        moments = [now + timedelta(hours=step) for step in range(1 - 24 * days, 2)]
    else:
        midnight = timezone.localtime(now).replace(hour=0, minute=59)
        moments = [midnight + timedelta(days=step) for step in range(1 - days, 2)]
    return [datetime.fromtimestamp(_hour(moment) * 3600, UTC) for moment in moments]


def of_agent(agent: Agent, bounds: Sequence[datetime]) -> Series:
    series, mark = Series.over(bounds), _mark()
    tallies = agent.tallies.filter(hour__gte=_hour(bounds[0]), hour__lt=_hour(bounds[-1]), last_turn__lte=mark)
    recalled: Counter[str] = Counter()
    for hour, counts, memories in tallies.values_list("hour", "counts", "memories"):
        series.add(hour, counts)
        recalled.update(memories)
        series.memories_cut |= len(memories) == MEMORIES_KEPT
    series.memories.update({int(pk): times for pk, times in recalled.items()})
    recent = Turn.objects.filter(unindexed(agent=agent, recorded_at__gte=bounds[0]), pk__gt=mark)
    for (_, hour), (counts, memories) in _count(recent).items():
        series.add(hour, counts)
        series.memories.update(memories)
    return series


def of_turns(turns: QuerySet[Turn], bounds: Sequence[datetime]) -> Series:
    """For a set that is small enough to count on the spot."""
    series = Series.over(bounds)
    for (_, hour), (counts, _) in _count(turns, with_memories=False).items():
        series.add(hour, counts)
    return series


def tally_some() -> bool:
    """A running server's job. Says whether there was a whole batch to tally."""
    mark = _mark()
    real = Turn.objects.filter(unindexed(realm=""), pk__gt=mark).order_by("pk")
    for last, recorded_at in real.values_list("pk", "recorded_at")[BATCH - 1 : BATCH]:
        if recorded_at < timezone.now() - SETTLED:
            _tally(mark, last)
            return True
    return False


def recount(turn_ids: Collection[int]) -> None:
    """Bring the tallies up to date after these turns were deleted."""
    touched = Tally.objects.filter(last_turn__gte=min(turn_ids, default=0), after_turn__lt=max(turn_ids, default=0))
    for after, last in set(touched.values_list("after_turn", "last_turn")):
        if any(after < pk <= last for pk in turn_ids):
            _tally(after, last)


def _tally(after: int, last: int) -> None:
    with transaction.atomic():
        Tally.objects.filter(last_turn=last).delete()
        tallies = [
            Tally(
                agent_id=agent_id,
                hour=hour,
                after_turn=after,
                last_turn=last,
                counts=counts,
                memories=dict(memories.most_common(MEMORIES_KEPT)),
            )
            for (agent_id, hour), (counts, memories) in _count(Turn.objects.filter(pk__gt=after, pk__lte=last)).items()
        ]
        Tally.objects.bulk_create(tallies, ignore_conflicts=True)  # Another process may be at the same batch.


def _count(turns: QuerySet[Turn], *, with_memories: bool = True) -> dict[Hour, tuple[Counter[str], Counter[int]]]:
    hours: dict[Hour, tuple[Counter[str], Counter[int]]] = defaultdict(lambda: (Counter(), Counter()))
    turns, hour_of = turns.filter(unindexed(realm="")), {}  # Of the turns that injected something.
    columns = ("pk", "agent", "recorded_at", "outcome", "reason", "shadow", "ms", "context_chars")
    for row in turns.values_list(*columns, "pointers", "profile_lines"):
        pk, agent_id, recorded_at, outcome, reason, shadow, ms, chars, pointers, profile = row
        hour = agent_id, _hour(recorded_at)
        counts = hours[hour][0]
        counts["turns"] += 1
        counts[outcome] += 1
        if reason:
            counts[reason] += 1
        elif outcome != Outcome.COMMAND:
            counts[str(MS_STEPS[min(bisect_right(MS_STEPS, ms), len(MS_STEPS) - 1)])] += 1
        if shadow:
            counts.update(["shadow", f"shadow:{outcome}"])
        elif chars:
            hour_of[pk] = hour
            given = [outcome, pointers and Lane.POINTER, profile and Lane.PROFILE]
            counts.update(["injected", *(f"injected:{each}" for each in given if each)])
            counts["chars"] += chars
    if with_memories and hour_of:
        recalled = Recalled.objects.filter(turn__gte=min(hour_of), turn__lte=max(hour_of)).order_by()
        for pk, memory in set(recalled.filter(lane__in=FOUND).values_list("turn", "observation")):
            if memory and pk in hour_of:
                hours[hour_of[pk]][1][memory] += 1
    return hours


def _mark() -> int:
    """The id up to which turns are tallied."""
    return Tally.objects.aggregate(mark=Max("last_turn"))["mark"] or 0


def _hour(moment: datetime) -> int:
    return int(moment.timestamp()) // 3600
