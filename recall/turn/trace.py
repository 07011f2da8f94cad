"""What happened in a turn, gathered as it runs."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from recall.models import Candidate, Detail, Outcome
from recall.search.results import Cut, Hit, Ranking
from recall.store.caller import Caller
from recall.turn import context
from recall.turn.lanes.findings import Deep, Intent
from recall.turn.lines import Line


@dataclass
class Trace:
    caller: Caller
    started: float = field(default_factory=time.monotonic)
    outcome: Outcome = Outcome.SKIPPED
    lines: list[Line] = field(default_factory=list)
    notes: list[Hit] = field(default_factory=list)
    intent: Intent | None = None
    deep: Deep | None = None
    ranking: Ranking | None = None
    history: frozenset[int] = frozenset()
    history_length: int | None = None
    command_reply: str | None = None
    listed: list[Line] = field(default_factory=list)  # The memories that `command_reply` quotes.
    timings: dict[str, float] = field(default_factory=dict)

    @contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        start = time.monotonic()
        yield
        self.timings[stage] = round((time.monotonic() - start) * 1000, 2)

    @property
    def used(self) -> dict[int, Line]:
        """The memories that the context draws on, each with its first line."""
        first: dict[int, Line] = {}
        for line in self.lines:
            if line.memory:
                first.setdefault(line.memory.pk, line)
        return first

    def context(self) -> str:
        return context.render(self.lines, self.caller.policy.zone)

    def detail(self) -> Detail:
        verdict, policy = self.caller.verdict, self.caller.policy
        detail = Detail(
            failures=list(verdict.failures),
            paths=list(verdict.paths),
            timings=self.timings,
            command_reply=self.command_reply,
        )
        if self.outcome in (Outcome.SKIPPED, Outcome.COMMAND):
            return detail
        detail.mode, detail.zone, detail.identities = policy.mode, policy.time_zone, len(self.caller.reach.pools)
        detail.history_length, detail.history = self.history_length, sorted(self.history)
        detail.candidates = self._candidates()
        detail.remarks = [(place, line.lane, line.text) for place, line in enumerate(self.lines) if not line.memory]
        if self.intent:
            detail.intent = self.intent.why
        if ranking := self.ranking:
            detail.threshold, detail.semantic, detail.read_with = ranking.threshold, ranking.semantic, ranking.read_with
            detail.keywords = ranking.keywords if policy.capture else []
        if self.deep:
            detail.summary, detail.failure = self.deep.summary, self.deep.failure
            detail.steps = self.deep.steps if policy.capture else []
        return detail

    def _candidates(self) -> list[Candidate]:
        used = self.used
        return [
            Candidate(
                id=hit.observation.pk,
                score=round(hit.score, 2),
                signals=hit.signals,
                lane=line.lane if (line := used.get(hit.observation.pk)) else None,
                cut=None if line else hit.cut or Cut.NO_ROOM,
                copy_of=hit.copy_of,
                overtaken_by=hit.overtaken_by,
            )
            for hit in [*self.notes, *(self.ranking.hits if self.ranking else ())]
        ]
