"""A person's lasting statements in a scope, and which of them still hold."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from recall.search import changes, fitted, labels
from recall.search.backends import Reader
from recall.search.classifier import unit
from recall.search.labels import STANDING, Label
from recall.search.query import Asker
from recall.store.passages import Trait

CHANGES = 40  # So many of the newest changes are checked against the statements.
FRAME = 6  # How many sentences back a message is read for a sign that what follows is pasted or invented.
WITHDRAWN = 0.12  # A withdrawal takes back something, so the likeliest line needs little proof.
DOUBTED, PERHAPS = 0.03, 0.18  # From here on both are given: for a withdrawal, and for any other later sentence.
SUBJECT = 0.3  # The cosine from which two sentences are about the same thing.
CERTAIN = 0.65  # What it takes otherwise to end a standing line.


class Said(NamedTuple):
    observation: int
    start: int
    stop: int
    label: int
    pinned: bool
    certainty: float
    overtaken_by: int | None  # A place in the same list.
    doubts: tuple[int, ...]  # The places of earlier ones that this may withdraw.


def of(reader: Reader, asker: Asker, kinds: int, count: int) -> list[Said]:
    """The newest statements of these kinds, and the changes that may bear on them. Newest first."""
    if not len(ids := reader.labelled(kinds, asker.codes, count)):
        return []
    later = reader.labelled(Label.CHANGE | Label.WITHDRAWAL, asker.codes, CHANGES)
    # An allergy or a pinned line holds however much has been said since.
    older = reader.labelled(Label.CONSTRAINT, asker.codes, count // 2) if len(ids) == count else ids
    ids = np.array(list(dict.fromkeys([*ids.tolist(), *later.tolist(), *older.tolist()])))
    facts = reader.facts(ids)
    # The answer follows from these passages alone, and a person's seldom change from one turn to the next.
    known = _known(hash(facts.tobytes()))
    if not known:
        known.append(_read(reader, ids, facts))
    return known[0]


@lru_cache(maxsize=512)
def _known(digest: int) -> list[list[Said]]:
    return []


forget = _known.cache_clear


def _read(reader: Reader, ids: np.ndarray, facts: np.ndarray) -> list[Said]:
    pinned = facts["traits"] & Trait.PINNED > 0
    kept = pinned | ~_framed(reader, ids, facts) & (facts["traits"] & Trait.REMOVED == 0)
    order = np.lexsort((facts["start"], -facts["observation"], -facts["at"]))
    if not len(order := order[kept[order]]):
        return []
    ids, facts, pinned = ids[order], facts[order], pinned[order]
    vectors = unit(reader.vectors(ids))
    centred = unit(vectors - fitted.meaning().get("centre", vectors.mean(axis=0))) if vectors.any() else None
    said = changes.Sentences(facts, [terms.split() for terms in reader.terms(ids)], centred)
    chances = np.concatenate(
        [changes.overtaking(said.some(some), said) for some in np.array_split(np.arange(len(ids)), len(ids) // 64 + 1)]
    )

    withdraws, kinds = labels.has(facts, Label.WITHDRAWAL), facts["label"] & STANDING
    on_subject = np.True_ if centred is None else changes.same_subject(centred, centred) >= SUBJECT
    perhaps = on_subject & (chances >= PERHAPS) & (chances == chances.max(axis=0)) & (kinds > 0)[:, None]
    perhaps &= labels.has(facts, Label.CHANGE) | (kinds[:, None] & kinds > 0)
    # What stands in every turn ends only by a withdrawal, or by another line of its kind.
    chances *= (kinds == 0)[:, None] | withdraws | (kinds[:, None] & kinds > 0)
    standing = chances * (kinds > 0)[:, None]
    likeliest = withdraws & (standing == standing.max(axis=0)) & (standing > 0)
    # One later sentence mostly ends one line. Ending a constraint by mistake is the worst error.
    enough = np.where((kinds > 0)[:, None] | (chances < chances.max(axis=0)), CERTAIN, changes.SURE)
    enough = np.where(likeliest & ~labels.has(facts, Label.CONSTRAINT)[:, None], WITHDRAWN, enough)
    ends = (chances >= enough) & (likeliest | ~labels.has(facts, Label.CONSTRAINT)[:, None]) & ~pinned[:, None]
    ends &= on_subject | (changes.shared(said, said) > 0) | (kinds == 0)[:, None]
    doubts = ~ends & (perhaps | likeliest & (chances >= DOUBTED))
    return [
        Said(
            int(fact["observation"]),
            int(fact["start"]),
            int(fact["stop"]),
            int(fact["label"]),
            bool(pinned[place]),
            float(labels.chance(fact, Label.CERTAINTY)),
            int((chances[place] * ends[place]).argmax()) if ends[place].any() else None,
            tuple(np.flatnonzero(doubts[:, place]).tolist()),
        )
        for place, fact in enumerate(facts)
    ]


def _framed(reader: Reader, ids: np.ndarray, facts: np.ndarray) -> np.ndarray:
    around = reader.neighbours(ids, FRAME)[:, :FRAME]
    before = reader.facts(np.where(around < 0, ids[:, None], around).ravel()).reshape(around.shape)
    return labels.framed(facts, before)
