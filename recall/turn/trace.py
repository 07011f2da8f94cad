"""What happened in a turn, gathered as it runs."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from recall.models import Outcome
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

    def detail(self) -> dict[str, Any]:
        """The record's JSON. Only `keywords`, `summary` and `steps` hold anybody's words."""
        verdict, policy = self.caller.verdict, self.caller.policy
        detail: dict[str, Any] = {"failures": verdict.failures, "paths": verdict.paths, "timings": self.timings}
        if self.command_reply:
            detail["command_reply"] = self.command_reply
        if self.outcome in (Outcome.SKIPPED, Outcome.COMMAND):
            return detail
        detail |= {"mode": policy.mode, "history_length": self.history_length, "history": sorted(self.history)}
        detail["candidates"] = self._candidates()
        detail["identities"] = len(self.caller.reach.pools)  # Tells "why not?" whether links have changed since.
        if self.intent:
            detail["intent"] = self.intent.why
        if self.ranking:
            detail |= {"threshold": self.ranking.threshold, "semantic": self.ranking.semantic}
            detail["read_with"] = self.ranking.read_with
            detail["keywords"] = self.ranking.keywords if policy.capture else []
        if self.deep:
            detail |= {"summary": self.deep.summary, "failure": self.deep.failure}
            detail["steps"] = self.deep.steps if policy.capture else []
        return detail

    def _candidates(self) -> list[dict[str, Any]]:
        """Each memory that was weighed, with its `lane` if it was used and else its `cut`."""
        used = self.used
        return [
            {
                "id": hit.observation.pk,
                "score": round(hit.score, 4),
                "signals": {name: round(part, 3) for name, part in hit.signals.items()},
                "lane": line.lane if (line := used.get(hit.observation.pk)) else None,
                "cut": None if line else hit.cut or Cut.NO_ROOM,
                "copy_of": hit.copy_of,
                "overtaken_by": hit.overtaken_by,
            }
            for hit in [*self.notes, *(self.ranking.hits if self.ranking else ())]
        ]
