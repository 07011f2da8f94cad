"""What the signals share: their form, and a few steps on arrays."""

import numpy as np

REACH = 2  # How many neighbours on each side are read. A window's columns run from -REACH to +REACH.

Features = dict[str, np.ndarray]  # Each is named "Signal: detail", and has a value for every candidate.


def beside(what: str, values: np.ndarray, asked: np.ndarray) -> Features:
    features = {f"Neighbours: {what} {step:+}": values[:, REACH + step] for step in (-2, -1, 1, 2)}
    return features | {f"Neighbours: {what} asked": values[:, REACH - 1] * asked}


def shapes_of(facts: np.ndarray) -> np.ndarray:
    """A number that copies of one text share, and other texts seldom do."""
    return (facts["traits"].astype(np.int64) << 20) + (facts["length"] << 10) + facts["stop"] - facts["start"]


def repeats(shapes: np.ndarray, allowed: int = 3) -> np.ndarray:
    """Which come after the first few of their shape."""
    order = shapes.argsort(kind="stable")
    repeat = np.zeros(len(shapes), bool)
    repeat[order[allowed:]] = shapes[order[allowed:]] == shapes[order[:-allowed]]
    return repeat


def varied(shapes: np.ndarray) -> np.ndarray:
    """The given order with the repeats put last, so that copies crowd out nothing."""
    return repeats(shapes).argsort(kind="stable")


def lengths_of(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.vecdot(vectors, vectors))


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (lengths_of(vectors) + 1e-6)[..., None]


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
