"""Embedding what has been stored. The passages themselves are the queue, so it survives a restart."""

import random

from django.db.models import F, QuerySet
from django.db.models.functions import Substr

from recall.models import Passage
from recall.search import embedding, landmarks
from recall.search.backends import backend
from recall.store import passages

BATCH = 32


def pending() -> int:
    """How many passages wait to be embedded. A long message has several."""
    return sum(waiting.count() for waiting in _waiting())


def embed_some() -> int:
    """Embed one batch of them, and say how many."""
    if embedding.status() != "ready":
        return 0
    landmarks.current()  # Before any vector is stored, so that no search has to wait for them.
    if not (ids := _batch()):
        return 0
    rows = Passage.objects.filter(pk__in=ids).values_list(
        "pk", "observation__title", Substr("observation__content", F("start") + 1, F("stop") - F("start"))
    )
    if texts := {pk: passages.text_of(title, text) for pk, title, text in rows}:
        backend().save_vectors(list(texts), embedding.of_passages(list(texts.values())), embedding.model_code())
    return len(ids)


def catch_up() -> bool:
    """Embed a batch, and say whether more wait. A trickle is left to gather, since each batch takes the write lock."""
    return embed_some() >= BATCH // 2


def _waiting() -> list[QuerySet[Passage]]:
    """New passages, then those of another model. Each is a range of one index."""
    model, rows = embedding.model_code(), Passage.objects
    return [rows.filter(model=0), rows.filter(model__gt=0, model__lt=model), rows.filter(model__gt=model)]


def _batch() -> list[int]:
    for waiting in _waiting():
        newest = list(waiting.order_by("-model", "-pk").values_list("pk", "model")[:BATCH])
        if len(newest) == BATCH:
            # Beyond the very newest, start anywhere: an import and a server then seldom do the same work.
            ids = Passage.objects.filter(model=newest[0][1]).values_list("pk", flat=True)
            start = random.randint(ids.order_by("pk").first() or 0, newest[0][0])
            return list({pk for pk, _ in newest[:4]}.union(ids.filter(pk__gte=start).order_by("pk")[:BATCH]))
        if newest:
            return [pk for pk, _ in newest]
    return []
