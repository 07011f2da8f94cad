"""The signals that come from the embedding model."""

import numpy as np

from recall.search import landmarks
from recall.search.arrays import REACH, Features, beside, shapes_of, unit, varied
from recall.search.backends import Reader
from recall.search.passages import Trait


class Meaning:
    """Cosines. Taking away the store's mean vector first leaves what sets a message apart from the others."""

    def __init__(self, reader: Reader, raw: np.ndarray, usual: np.ndarray) -> None:
        """`raw` is the question's vector, and `usual` a sample of the store's."""
        self.reader, self.marks = reader, landmarks.current()
        self.centre = (usual.sum(axis=0) + 12 * self.marks.centre) / (len(usual) + 12)
        self.raw = raw
        self.vector = unit(self.raw - self.centre)
        cosines = unit(usual - self.centre) @ self.vector
        self.spread = float(np.sqrt((cosines @ cosines + 12 * 0.08**2) / (len(usual) + 12)))
        self.context = {"spread": self.spread * 10, "like the store": float(self.raw @ self.centre) * 4}
        for name, examples in zip(landmarks.REQUESTS, self.marks.requests, strict=True):
            self.context[f"like {name}"] = float((examples @ self.raw).max())

    def nearest(self, count: int) -> np.ndarray:
        # Taking out the part along the centre makes the back end's plain cosine rank as the centred one does.
        along = unit(self.centre)
        ids = self.reader.nearest(self.vector - along * (self.vector @ along), 2 * count)
        return ids[varied(shapes_of(self.reader.facts(ids)))[:count]]

    def features(
        self,
        known: np.ndarray,
        places: np.ndarray,
        coverage: np.ndarray,
        traits: np.ndarray,
        facts: np.ndarray,
        heard: np.ndarray,
    ) -> tuple[np.ndarray, Features]:
        raw = unit(self.reader.vectors(known[1:]))
        waiting = np.asarray(~raw.any(axis=1))
        centred = raw - self.centre
        distance = np.sqrt(np.einsum("ij,ij->i", centred, centred))
        centred *= (~waiting / distance)[:, None]
        # A message that is not embedded yet is given the cosine that its keywords make likely.
        cosines = np.append(0, np.where(waiting, 0.7 * np.sqrt(coverage[1:]), centred @ self.vector))[places] * heard
        own, mine = places[:, REACH] - 1, cosines[:, REACH]
        session = np.unique(facts["session"], return_inverse=True)[1]
        session_best = np.zeros(len(own))
        np.maximum.at(session_best, session, mine)
        kinds = centred[own] @ self.marks.memories.T
        return centred[own], {
            "Meaning: centred": mine,
            "Meaning: plain": np.where(waiting[own], mine + 0.1, (raw @ self.raw)[own]) * heard[:, REACH],
            "Meaning: standing out": np.minimum(mine / self.spread, 10) / 5,
            **beside("meaning", cosines, traits[:, REACH - 1] & Trait.HAS_QUESTION > 0),
            "Session: meaning": session_best[session],
            "Wording: unusual": np.where(waiting[own], 0, distance[own] - 0.85) * 5,
            **{f"Wording: like a {name}": 2 * kind for name, kind in zip(landmarks.MEMORIES, kinds.T, strict=True)},
        }
