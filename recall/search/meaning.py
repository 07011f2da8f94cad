"""The signals that come from the embedding model."""

import numpy as np

from recall.search import landmarks
from recall.search.arrays import REACH, Features, beside, lengths_of, shapes_of, unit, varied
from recall.search.backends import Reader
from recall.store.passages import Trait


class Usual:
    """What is usual in a scope, from a sample of its vectors. It needs no question, so it does not wait for one."""

    def __init__(self, sample: np.ndarray) -> None:
        lengths = lengths_of(sample)
        self.count = int(np.count_nonzero(lengths))  # A NumPy integer would widen all that follows to 64 bits.
        self.vectors, self.scales = sample, (lengths > 0) / (lengths + 1e-9)
        self.centre = (self.scales @ sample + 12 * landmarks.current().centre) / (self.count + 12)
        self.distances = _distances(sample @ self.centre * self.scales, self.centre)

    def spread(self, vector: np.ndarray) -> float:
        """How much a cosine with this centred vector usually varies."""
        cosines = (self.vectors @ vector * self.scales - self.centre @ vector) / self.distances * (self.scales > 0)
        return float(np.sqrt((cosines @ cosines + 12 * 0.08**2) / (self.count + 12)))


def _distances(along: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """How far unit vectors lie from the centre, given their products with it."""
    return np.sqrt(np.maximum(1 + centre @ centre - 2 * along, 1e-6))


class Meaning:
    """Cosines. Taking away the store's mean vector first leaves what sets a message apart from the others."""

    def __init__(self, reader: Reader, raw: np.ndarray, usual: Usual) -> None:
        """`raw` is the question's vector."""
        self.reader, self.marks, self.centre, self.raw = reader, landmarks.current(), usual.centre, raw
        self.vector = unit(self.raw - self.centre)
        self.spread = usual.spread(self.vector)
        self.context = {"spread": self.spread * 10, "like the store": float(self.raw @ self.centre) * 4}
        for name, examples in zip(landmarks.REQUESTS, self.marks.requests, strict=True):
            self.context[f"like {name}"] = max((examples @ self.raw).tolist())

    def nearest(self, count: int) -> np.ndarray:
        # Taking out the part along the centre makes the back end's plain cosine rank as the centred one does.
        along = self.centre * (self.vector @ self.centre / (self.centre @ self.centre))
        ids = self.reader.nearest(self.vector - along, 2 * count)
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
        """The candidates' centred unit vectors, and their features."""
        raw = self.reader.vectors(known[1:])
        lengths = lengths_of(raw)
        waiting, scales = lengths == 0, 1 / (lengths + 1e-9)
        # Products with the few vectors that matter, which is less work than centring every neighbour.
        along, toward, plain = (raw @ each * scales for each in (self.centre, self.vector, self.raw))
        distance = _distances(along, self.centre)
        # A message that is not embedded yet is given the cosine that its keywords make likely.
        cosines = np.where(waiting, 0.7 * np.sqrt(coverage[1:]), (toward - self.centre @ self.vector) / distance)
        cosines = cosines[places - 1] * (heard & (places > 0))
        own, mine = places[:, REACH] - 1, cosines[:, REACH]
        centred = raw.take(own, axis=0)
        centred *= scales[own, None]
        centred -= self.centre
        centred *= (~waiting / distance)[own, None]
        session = np.sort(facts["session"]).searchsorted(facts["session"])
        session_best = np.zeros(len(own))
        np.maximum.at(session_best, session, mine)
        kinds = 2 * self.marks.memories @ centred.T
        return centred, {
            "Meaning: centred": mine,
            "Meaning: plain": np.where(waiting[own], mine + 0.1, plain[own]) * heard[:, REACH],
            "Meaning: same topic": self.marks.same_topic(self.vector, centred) * heard[:, REACH],
            "Meaning: standing out": np.minimum(mine / self.spread, 10) / 5,
            **beside("meaning", cosines, traits[:, REACH - 1] & Trait.HAS_QUESTION > 0),
            "Session: meaning": session_best[session],
            "Wording: unusual": np.where(waiting[own], 0, distance[own] - 0.85) * 5,
            **{f"Wording: like a {name}": kind for name, kind in zip(landmarks.MEMORIES, kinds, strict=True)},
        }
