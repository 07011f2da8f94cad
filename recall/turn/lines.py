"""What a context is made of. `recall.turn.context` renders these, and a turn's record keeps them."""

from dataclasses import dataclass

from recall.models import Lane, Observation
from recall.search.results import Hit


@dataclass(frozen=True)
class Line:
    """A span of a memory as it stood; or, with no memory, a model's summary or a fixed note."""

    lane: Lane
    text: str
    memory: Observation | None = None
    start: int = 0  # Where `text` begins in the memory's content.
    score: float = 0.0
    overtaken_by: int | None = None  # The later memory that changes what this says.

    @classmethod
    def of(cls, lane: Lane, hit: Hit) -> "Line":
        return cls(lane, hit.snippet, hit.observation, hit.span[0], hit.score, hit.overtaken_by)
