"""Keeping the index in step with the observations."""

from collections.abc import Sequence

from django.db.models import Q, QuerySet

from policies.batches import batches
from recall.models import Observation, Passage
from recall.search import asking, embedding
from recall.search.backends import backend
from recall.store import passages
from recall.text import words

MAX_WORDS = 24


def add(observations: Sequence[Observation]) -> None:
    """Index saved observations, in the transaction that saves them."""
    if rows := [row for observation in observations for row in passages.rows(observation)]:
        backend().insert(rows)


def remove(ids: Sequence[int]) -> None:
    """Take observations out of the index, before they are changed or deleted."""
    for batch in batches(ids, 10_000):
        Passage.objects.filter(observation_id__in=batch).delete()


def purge() -> None:
    """Leave no trace of removed words in the index's files or in this process's memory. Call it after the commit."""
    passages.forget()
    embedding.forget()
    asking.forget()
    backend().purge()


def reset() -> None:
    """Drop what this process holds in memory. It is read again when needed."""
    backend().reset()


def containing(observations: QuerySet[Observation], text: str) -> QuerySet[Observation]:
    """Narrow to the observations that hold every word, for the console's own lists."""
    terms = list(words.keywords(words.split(text)))[:MAX_WORDS]
    for term in terms:
        observations = backend().holding(observations, term)
    # Stop words and signs are not indexed, so a search for nothing else reads the text.
    for piece in [] if terms else text.replace("\x00", "").split()[:MAX_WORDS]:
        observations = observations.filter(Q(content__icontains=piece[:200]) | Q(title__icontains=piece[:200]))
    return observations
