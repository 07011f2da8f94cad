"""A few steps on arrays that the search and its back ends share."""

import numpy as np

COPIES = 3


def varied(facts: np.ndarray) -> np.ndarray:
    """The given order, with all but a few copies of any one text put last, so that they crowd out nothing."""
    # Copies of one text share this number, and other texts seldom do.
    shapes = (facts["label"].astype(np.int64) << 30) ^ (facts["traits"].astype(np.int64) << 20)
    shapes ^= (facts["length"] << 10) + facts["stop"] - facts["start"] + facts["person"]
    order, repeat = shapes.argsort(kind="stable"), np.zeros(len(shapes), bool)
    repeat[order[COPIES:]] = shapes[order[COPIES:]] == shapes[order[:-COPIES]]
    return repeat.argsort(kind="stable")


def distinct(numbers: np.ndarray) -> np.ndarray:
    """As `np.unique`, whose hashing and checks take several times as long on arrays of this size."""
    numbers = np.sort(numbers, axis=None)
    first = np.ones(len(numbers), bool)
    np.not_equal(numbers[1:], numbers[:-1], out=first[1:])
    return numbers[first]


def places_in(known: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Where each wanted value is among the sorted known ones, or -1."""
    if not len(known):
        return np.full(wanted.shape, -1)
    places = known.searchsorted(wanted)
    return np.where(known.take(places, mode="clip") == wanted, places, -1)
