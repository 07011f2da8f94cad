"""Vectors and labels for a large store, sooner than the model would make them. Call through `evaluation.inside`."""

from pathlib import Path

import numpy as np
from django.db import connection, transaction

from memoryconsole.databases import current
from recall.models import Passage
from recall.search import backlog, embedding, labels

BATCH = 20_000


def copied(originals, folder):
    """Message n is a copy of message n % `originals`. Its sentences get the original's labels and jittered vectors."""
    embedding.load()
    passages = Passage.objects.order_by("pk")
    places = passages.values_list("pk", "observation__external_id", "start").iterator(BATCH)
    ids, numbers, starts = np.fromiter(((pk, int(n), start) for pk, n, start in places), (np.int64, 3)).T
    _, firsts, kinds = np.unique(numbers % originals << 32 | starts, return_index=True, return_inverse=True)
    chosen = passages.select_related("observation").in_bulk(ids[firsts].tolist())
    first = [chosen[pk] for pk in ids[firsts].tolist()]
    texts = [each.observation.content[each.start : each.stop] for each in first]
    vectors, dice = _embedded(texts, Path(folder, "vectors.npz")), np.random.default_rng(0)
    labelled = labels.of(vectors, texts, np.array([each.traits for each in first]))

    def made(places):
        some = vectors[kinds[places], : embedding.dimensions()]
        return some + 0.01 * dice.standard_normal(some.shape, np.float32), labelled[kinds[places]]

    _save(ids, made)


def made_up():
    """For messages that mean nothing. Like real vectors, these vary in few directions."""
    embedding.load()
    dice = np.random.default_rng(3)
    directions = dice.normal(size=(24, embedding.dimensions()))

    def made(places):
        return dice.normal(size=(len(places), 24)) @ directions, np.full(len(places), labels.Label.READ)

    _save(np.array(Passage.objects.values_list("pk", flat=True)), made)


def _embedded(texts, file):
    """The file keeps them for the next store."""
    known = {}
    if file.exists():
        with np.load(file) as kept:
            known = dict(zip(kept["texts"].tolist(), kept["vectors"], strict=True))
    if missing := sorted(set(texts) - known.keys()):
        known |= zip(missing, embedding.of_passages(missing), strict=True)
        np.savez(file, texts=list(known), vectors=list(known.values()))
    return np.array([known[text] for text in texts])


def _save(ids, made):
    with transaction.atomic(), current().loading():
        for places in np.array_split(np.arange(len(ids)), len(ids) // BATCH + 1):
            backlog.save(ids[places].tolist(), *made(places))
    if connection.vendor == "postgresql":
        connection.cursor().execute("VACUUM ANALYZE")
