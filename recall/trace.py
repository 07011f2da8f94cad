"""What happened in a turn, gathered as it runs."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from recall import context
from recall.caller import Caller
from recall.lanes import pointers
from recall.lanes.findings import Deep, Intent
from recall.models import Lane, Outcome
from recall.search.results import Cut, Hit, Ranking


@dataclass
class Trace:
    caller: Caller
    started: float = field(default_factory=time.monotonic)
    outcome: Outcome = Outcome.SKIPPED
    notes: list[Hit] = field(default_factory=list)
    intent: Intent | None = None
    deep: Deep | None = None
    ranking: Ranking | None = None
    pointers: list[Hit] = field(default_factory=list)
    history: frozenset[int] = frozenset()
    history_length: int = 0
    command_reply: str | None = None
    timings: dict[str, float] = field(default_factory=dict)

    @contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        start = time.monotonic()
        yield
        self.timings[stage] = round((time.monotonic() - start) * 1000, 2)

    @property
    def used(self) -> list[tuple[Lane, Hit]]:
        """The memories that the context draws on."""
        sources = self.deep.sources if self.deep and self.deep.summary else []
        lanes = {Lane.TRIGGER: self.notes, Lane.DEEP: sources, Lane.POINTER: self.pointers}
        first: dict[int, tuple[Lane, Hit]] = {}
        for lane, hits in lanes.items():
            for hit in hits:
                first.setdefault(hit.observation.pk, (lane, hit))
        return list(first.values())

    @property
    def room(self) -> int:
        return self.caller.policy.max_memories - len(self.used)

    def context(self) -> str:
        fixed = {Outcome.NO_INTENT: context.NO_INTENT_NOTE, Outcome.UNAVAILABLE: context.UNAVAILABLE_NOTE}
        return context.compose(
            notes=self.notes,
            summary=self.deep.summary if self.deep else "",
            fixed_note=fixed.get(self.outcome, ""),
            pointers=[pointers.line(hit, self.caller.policy.zone) for hit in self.pointers],
        )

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
            detail["keywords"] = self.ranking.keywords if policy.capture else []
        if self.deep:
            detail |= {"summary": self.deep.summary, "failure": self.deep.failure}
            detail["steps"] = self.deep.steps if policy.capture else []
        return detail

    def _candidates(self) -> list[dict[str, Any]]:
        """Each memory that was weighed: those used with their `lane`, then the others with their `cut`."""
        used = self.used
        taken = {hit.observation.pk for _, hit in used}
        rest = [hit for hit in self.ranking.hits if hit.observation.pk not in taken] if self.ranking else []
        return [
            {
                "id": hit.observation.pk,
                "score": round(hit.score, 4),
                "signals": {name: round(part, 3) for name, part in hit.signals.items()},
                "lane": lane,
                "cut": None if lane else hit.cut or Cut.NO_ROOM,
                "copy_of": hit.copy_of,
            }
            for lane, hit in [*used, *((None, hit) for hit in rest)]
        ]
