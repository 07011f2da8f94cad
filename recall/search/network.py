"""The fitted weights. `tests/benchmarks/fit.py` makes them."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cache, cached_property
from pathlib import Path

import numpy as np

WEIGHTS = Path(__file__).with_name("weights.npz")
_STEPS = (np.arange(8, dtype=np.float32)[:, None, None] + 0.5) / 8


@dataclass
class Network:
    """A weighted sum of features, whose weights depend on the question, plus one small hidden layer."""

    features: np.ndarray  # The names of the inputs.
    context: np.ndarray
    direct: np.ndarray  # Context by features. The last row of this and of `shift` applies to every question.
    hidden: np.ndarray  # Features by hidden units.
    shift: np.ndarray  # Context by hidden units.
    out: np.ndarray

    @cached_property
    def groups(self) -> tuple[list[str], np.ndarray]:
        """The signals, by which features are named up to a colon, and which features belong to each."""
        signals = [name.partition(":")[0] for name in self.features.tolist()]
        names = list(dict.fromkeys(signals))
        return names, np.array(signals)[:, None] == np.array(names)

    def inputs(self, features: Mapping[str, np.ndarray], context: Mapping[str, float]) -> tuple[np.ndarray, np.ndarray]:
        table = np.array([features[name] for name in self.features.tolist()], np.float32).T
        return table, np.array([*(context[name] for name in self.context.tolist()), 1], np.float32)

    def score(self, table: np.ndarray, context: np.ndarray) -> np.ndarray:
        return table @ (context @ self.direct) + np.maximum(table @ self.hidden + context @ self.shift, 0) @ self.out

    def parts(self, table: np.ndarray, context: np.ndarray) -> np.ndarray:
        """What each feature adds to each score: its slope on the way up from zero, times its value."""
        active = (_STEPS * (table @ self.hidden) + context @ self.shift > 0).mean(axis=0)
        return table * (context @ self.direct + (active * self.out) @ self.hidden.T)


PARTS = [part.name for part in fields(Network)]


@cache
def fitted() -> dict[str, Network]:
    with np.load(WEIGHTS) as arrays:
        names = {key.partition("/")[0] for key in arrays if "/" in key}
        return {name: Network(*(arrays[f"{name}/{field}"] for field in PARTS)) for name in names}
