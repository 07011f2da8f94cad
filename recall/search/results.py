"""What a search gives back."""

from collections.abc import Collection
from dataclasses import dataclass, field

from django.db.models import TextChoices

from recall.models import Observation


class Cut(TextChoices):
    """Why a candidate was not injected."""

    LOW_SCORE = "low_score", "Scored below the cut"
    NEAR_COPY = "near_copy", "A near-copy of another memory"
    SMALL_TALK = "small_talk", "Small talk"
    SAME_QUESTION = "same_question", "The same question, asked before"
    NO_ANSWER = "no_answer", "A reply that did not know"
    NO_ROOM = "no_room", "Better memories filled the turn"


@dataclass
class Hit:
    observation: Observation
    score: float  # From 0 to 1.
    snippet: str  # The stored text around the best match.
    signals: dict[str, float] = field(default_factory=dict)  # Each signal's part in the rank, by its plain name.
    cut: Cut | None = None
    copy_of: int | None = None
    terms: Collection[str] = ()  # What was looked for, so that the snippet can be shortened around it.


@dataclass
class Ranking:
    hits: list[Hit] = field(default_factory=list)  # Best first, one for each observation.
    threshold: float = 0.0  # The score that a hit needs to be injected.
    keywords: list[str] = field(default_factory=list)
    semantic: bool = False  # Whether meaning had a say.

    @property
    def worthy(self) -> list[Hit]:
        """The hits that may be injected, best first."""
        return [hit for hit in self.hits if hit.cut is None]
