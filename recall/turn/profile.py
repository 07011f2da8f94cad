"""What is known of a person, in their own words, and the part of it that goes into every turn."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal

from django.db.models import TextChoices

from recall.models import Observation
from recall.store import capture
from recall.store.passages import sentence_key
from recall.store.scope import Scope


class Kind(TextChoices):
    INSTRUCTION = "instruction", "How to answer"
    CONSTRAINT = "constraint", "Health, diet and access"
    IDENTITY = "identity", "Who they are"
    FACT = "fact", "Other facts"


@dataclass
class Statement:
    """A span of a stored memory that will still matter later."""

    memory: Observation
    start: int
    text: str
    kind: Kind
    standing: bool  # Whether it goes into every turn.
    pinned: bool = False
    replaced: list["Statement"] = field(default_factory=list)  # What it overtook, newest first.


def statements(scope: Scope, people: Collection[str]) -> list[Statement]:
    """The current statements in a scope of a person, given all their identities, newest first."""
    notes = scope.observations().filter(person__in=people, pinned=True).order_by("-at")
    return [Statement(note, 0, note.content, Kind.FACT, standing=True, pinned=True) for note in notes]


def relabel(memory: Observation, sentence: str, label: Literal["pinned", "removed"] | None) -> None:
    """An operator's word on one sentence. It goes by the words, so it outlasts edits around them and a new index."""
    labels = (memory.labels or {}) | {sentence_key(sentence): label}
    capture.revise(memory, labels={key: value for key, value in labels.items() if value} or None)
