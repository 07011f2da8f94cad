"""Keeping the index in step with the observations."""

from collections.abc import Sequence
from itertools import chain

from django.db import connection, transaction
from django.db.models import Q, QuerySet

from policies.batches import batches
from policies.prepared import ROWS
from recall.models import Observation, Passage
from recall.store import passages
from recall.store.schema import FRESH, LATER, schema
from recall.text import words

MAX_WORDS = 24
FRESH_MEMORIES, FRESH_PASSAGES = 2, 32
_COLUMNS = (*passages.Row._fields, "person", "version", "vector", "model")


def add(observations: Sequence[Observation]) -> None:
    """Index saved observations, in the transaction that saves them."""
    _insert(observations, FRESH_PASSAGES if len(observations) <= FRESH_MEMORIES else 0)


def cut_again(passage_ids: Sequence[int]) -> int:
    """Index anew the observations that these passages are part of, and say how many passages that replaced."""
    with transaction.atomic():
        owners = Observation.objects.filter(pk__in=Passage.objects.filter(pk__in=passage_ids).values("observation"))
        observations = list(owners.select_for_update(skip_locked=True, no_key=True).order_by("pk"))
        replaced, _ = Passage.objects.filter(observation__in=observations).delete()
        _insert(observations, 0)
    return replaced


def _insert(observations: Sequence[Observation], fresh: int) -> None:
    empty = schema().UNEMBEDDED
    cut = ((row, person_code(memory.person)) for memory in observations for row in passages.rows(memory))
    rows = (
        (*row, person, passages.VERSION, empty, FRESH if n < fresh else LATER) for n, (row, person) in enumerate(cut)
    )
    into, marks = f"INSERT INTO recall_passage ({', '.join(_COLUMNS)})", f"({', '.join(['%s'] * len(_COLUMNS))})"
    with connection.cursor() as cursor:
        for batch in batches(rows, ROWS):
            cursor.execute(f"{into} VALUES {', '.join([marks] * len(batch))}", list(chain.from_iterable(batch)))


def person_code(person: str) -> int:
    """A person in 32 bits, and 0 for nobody. Two may share a code, so it narrows a search but decides no access."""
    return passages.code(person) % (2**32 - 1) + 1 if person else 0


def set_muted(ids: Sequence[int], muted: bool) -> None:
    """Follow the muting or unmuting of observations, in its transaction. They keep their vectors and labels."""
    for batch in batches(ids):
        schema().set_muted(batch, muted)


def remove(ids: Sequence[int]) -> None:
    """Take observations out of the index, before they are changed or deleted."""
    for batch in batches(ids, 10_000):
        Passage.objects.filter(observation_id__in=batch).delete()


def containing(observations: QuerySet[Observation], text: str) -> QuerySet[Observation]:
    """Narrow to the observations that hold every word, for the console's own lists."""
    terms = list(words.keywords(words.split(text)))[:MAX_WORDS]
    observations = observations.filter(*schema().holding(terms).values())
    # Stop words and signs are not indexed, so a search for nothing else reads the text.
    for piece in [] if terms else text.replace("\x00", "").split()[:MAX_WORDS]:
        observations = observations.filter(Q(content__icontains=piece[:200]) | Q(title__icontains=piece[:200]))
    return observations
