"""What a search gives back."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from django.db.models import TextChoices

from recall.models import Observation
from recall.search.wants import Wants

ANSWERED = 0.5
NEEDLESS = 0.38


class Cut(TextChoices):
    """Why a candidate was not injected."""

    LOW_SCORE = "low_score", "Scored below the cut"
    NEAR_COPY = "near_copy", "A near-copy of another memory"
    SMALL_TALK = "small_talk", "Small talk"
    SAME_QUESTION = "same_question", "The same question, asked before"
    NO_ANSWER = "no_answer", "A reply that did not know"
    OVERTAKEN = "overtaken", "A later message changed it"
    ECHO = "echo", "The agent only repeated a memory"
    QUIET = "quiet", "The message needs no memory"
    DISPUTED = "disputed", "A reply that the person corrected"
    IN_HISTORY = "in_history", "The model still had it"
    REMOVED = "removed", "An operator removed this line"
    FOREIGN = "foreign", "Pasted or invented, and not asked about"
    NO_ROOM = "no_room", "Better memories filled the turn"


@dataclass
class Hit:
    observation: Observation
    score: float  # From 0 to 1.
    snippet: str  # The stored text around the best match.
    signals: dict[str, float] = field(default_factory=dict)  # Each signal's part in the rank, by its plain name.
    cut: Cut | None = None
    copy_of: int | None = None
    overtaken_by: int | None = None  # The later memory that changes this one.
    doubts: Sequence[int] = ()  # Later memories that may do so.

    @property
    def span(self) -> tuple[int, int]:
        """Where the snippet lies in the observation's content."""
        start = max(self.observation.content.find(self.snippet), 0)
        return start, start + len(self.snippet)


@dataclass
class Ranking:
    hits: list[Hit] = field(default_factory=list)  # Best first, one for each observation.
    threshold: float = 0.0  # The score that a hit needs to be injected.
    keywords: list[str] = field(default_factory=list)
    read_with: list[int] = field(default_factory=list)  # The messages that a follow-up leaned on.
    wants: Wants | None = None
    # How well each candidate for a profile matches, by memory and start. It is about 1 for a good match.
    bearing: dict[tuple[int, int], float] = field(default_factory=dict)
    answered: float = 0.0  # The chance that the best hit answers the question.
    semantic: bool = False  # Whether meaning had a say.

    @property
    def worthy(self) -> list[Hit]:
        """The hits that may be injected, best first."""
        return [hit for hit in self.hits if hit.cut is None]

    @property
    def answers(self) -> bool:
        return self.answered >= ANSWERED

    def keep_quiet_if_needless(self) -> None:
        """Cut every hit if the message plainly needs no memory. The better a memory fits, the plainer that must be."""
        if not self.wants or self.answered == 1:
            return
        if self.wants.nothing > NEEDLESS + (1 - NEEDLESS) * self.answered**2 * (self.wants.chat < 0.5):
            for hit in self.worthy:
                hit.cut = Cut.QUIET
