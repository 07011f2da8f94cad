"""Whether a later sentence of a person's changes, corrects or withdraws an earlier one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from recall.search import fitted, labels
from recall.search.classifier import chance, unit
from recall.search.labels import Label
from recall.store.passages import Trait

SURE, LIKELY, POSSIBLE = 0.5, 0.18, 0.006


class Sentences(NamedTuple):
    facts: np.ndarray
    terms: Sequence[Sequence[str]]
    vectors: np.ndarray | None  # Centred unit vectors.

    def some(self, places: np.ndarray) -> "Sentences":
        vectors = None if self.vectors is None else self.vectors[places]
        return Sentences(self.facts[places], [self.terms[place] for place in places], vectors)


def overtaking(earlier: Sentences, later: Sentences) -> np.ndarray:
    """For each of `earlier`, the chance that each of `later` overtakes it."""
    old, new = earlier.facts[:, None], later.facts[None]
    if earlier.vectors is None:
        weights = fitted.wording()["keywords change"]
    else:
        weights = fitted.meaning().get("change", fitted.wording()["any model change"])
    # Two things must hold: both are about the same thing, and the later one does not merely add to the earlier.
    related, replaces = np.moveaxis(evidence(earlier, later) @ weights[:, :-1].T + weights[:, -1], -1, 0)
    # A correction in the very next message need not say what it corrects.
    next_message = (new["session"] == old["session"]) & (new["at"] - old["at"] < 3600)
    next_message &= new["observation"] - old["observation"] <= 2
    corrects = next_message & labels.has(new, Label.CORRECTION) & (labels.chance(new, Label.ASKING) < 0.5)
    after = (new["at"] > old["at"]) | (new["at"] == old["at"]) & (new["observation"] > old["observation"])
    after &= (new["traits"] ^ old["traits"]) & Trait.REPLY == 0
    # Somebody else may change a shared fact, though never surely, but not what a person says of themselves.
    own = (new["person"] == old["person"]) & (new["speaker"] == old["speaker"])
    voice = np.where(own, 1, 0.45 * ~labels.has(old, labels.LASTING_KINDS & ~Label.FACT))
    return chance(related + 4 * corrects) * chance(replaces + corrects) * after * voice


def same_subject(earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
    """The cosines, after each earlier vector is turned towards what people later say on its subject."""
    bridge = fitted.meaning().get("change bridge")
    return (earlier if bridge is None else unit(earlier @ bridge)) @ later.T


def shared(earlier: Sentences, later: Sentences) -> np.ndarray:
    """How many terms each of `earlier` has in common with each of `later`."""
    shape = len(earlier.terms), len(later.terms)
    holders: dict[str, list[int]] = {}
    for row, terms in enumerate(earlier.terms):
        for term in terms:
            holders.setdefault(term, []).append(row * len(later.terms))
    cells = [
        row + column
        for column, terms in enumerate(later.terms)
        for term in holders.keys() & terms
        for row in holders[term]
    ]
    return np.bincount(np.array(cells, int), minlength=shape[0] * shape[1]).reshape(shape)


def evidence(earlier: Sentences, later: Sentences) -> np.ndarray:
    """A row for each earlier sentence, a column for each later one, and then what speaks for a change."""
    old, new, common = earlier.facts[:, None], later.facts[None], shared(earlier, later)
    overlap = common / (np.minimum(old["length"], new["length"]) + 1)
    changing, kinds = labels.chance(new, Label.CHANGING), old["label"] & new["label"]
    standing = labels.has(old, Label.INSTRUCTION | Label.CONSTRAINT)
    columns = [
        *(overlap, overlap * changing, common > 0, changing, labels.chance(new, Label.LASTING)),
        *(labels.chance(old, Label.LASTING), labels.chance(new, Label.FOREIGN), labels.chance(new, Label.ASKING)),
        *(kinds & kind > 0 for kind in (Label.INSTRUCTION, Label.CONSTRAINT, Label.NAME, Label.IDENTITY)),
        *(
            standing & labels.has(new, Label.WITHDRAWAL),
            standing & ~labels.has(new, Label.WITHDRAWAL) & (kinds & 3 == 0),
        ),
        old["traits"] & new["traits"] & Trait.NUMBER > 0,
    ]
    if earlier.vectors is not None and later.vectors is not None:
        alike = earlier.vectors @ later.vectors.T * 3
        follows = same_subject(earlier.vectors, later.vectors) * 3
        columns += [alike, follows, follows * changing]
    return np.stack(np.broadcast_arrays(*columns), axis=-1, dtype=np.float32)
