"""What kind of thing a passage says, as the bits of `Passage.label`."""

from collections.abc import Sequence

import numpy as np

LASTING_KINDS = 0xFF


def of(vectors: np.ndarray, texts: Sequence[str], traits: np.ndarray) -> np.ndarray:
    return np.zeros(len(texts), np.int32)
