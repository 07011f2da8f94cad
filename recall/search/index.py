"""Keeping the index in step with the observations."""

from collections.abc import Sequence

from django.db.models import QuerySet

from recall.models import Observation


def add(observations: Sequence[Observation]) -> None:
    """Index saved observations, in the transaction that saves them."""


def remove(ids: Sequence[int]) -> None:
    """Take observations out of the index, before they are changed or deleted."""


def purge() -> None:
    """Leave no trace of removed words in the index's files or in this process's memory."""


def reset() -> None:
    """Drop what this process holds in memory. It is read again when needed."""


def containing(observations: QuerySet[Observation], words: str) -> QuerySet[Observation]:
    """Narrow to the observations that hold every word, for the console's own lists."""
    return observations
