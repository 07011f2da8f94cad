"""For replay: memories as they read at an earlier moment. Which of them a chat may read is the scope's matter."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from recall.models import Observation


class Weighed(NamedTuple):
    """A candidate, as a turn's record has it."""

    id: int
    score: float
    cut: str | None
    snippet: str


@dataclass(frozen=True)
class Past:
    as_of: datetime | None = None
    edited_since: tuple[Weighed, ...] = ()  # The index knows only today's words, so search puts these back.

    def rewound(self, memory: Observation) -> Observation:
        """`memory` with the words that it had then. It must not be saved."""
        if self.as_of:
            then = memory.version_at(self.as_of)
            memory.title, memory.content = then.title, then.content
        return memory


NOW = Past()
