"""What a message wants of memory."""

from dataclasses import dataclass

import numpy as np

from recall.search import classifier, embedding


@dataclass(frozen=True)
class Wants:
    """The chance of each class of `classifier.MESSAGES`."""

    chat: float
    general: float
    personal: float
    telling: float
    recall: float
    list: float
    overview: float
    resume: float
    leaning: float
    correction: float
    forget_last: float
    forget_topic: float
    forget_figure: float
    unknown: float
    answer: float

    @property
    def past(self) -> float:
        """The chance that it asks about what was said before."""
        return self.recall + self.list + self.overview + self.resume

    @property
    def nothing(self) -> float:
        return self.chat + self.general

    def alone(self) -> "Wants":
        """With no exchange before it, a message can hardly lean on one, so its other readings gain."""
        chances = vars(self) | {"leaning": self.leaning / 5}
        total = sum(chances.values())
        return Wants(**{name: chance / total for name, chance in chances.items()})


def of(text: str, vector: np.ndarray | None) -> Wants:
    chances = classifier.MESSAGES.chances([classifier.grams(text)], None if vector is None else vector[None])
    return Wants(**{name: float(chance[0]) for name, chance in chances.items()})


def read(text: str) -> Wants:
    """As `of`, for a text that has not been embedded."""
    return of(text, embedding.read(text) if embedding.understands(text) else None)
