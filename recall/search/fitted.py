"""The fitted weights. `python -m tests.training` makes them: one file for wording, and one for each known model."""

from functools import cache
from pathlib import Path

import numpy as np
from django.conf import settings

FOLDER = Path(__file__).with_name("weights")
WORDING = "wording"

Weights = dict[str, np.ndarray]


@cache
def named(name: str) -> Weights:
    """Empty for a model that nothing was fitted for."""
    if not (path := path_of(name)).is_file():
        return {}
    with np.load(path) as arrays:
        return {key: arrays[key].astype(np.float32) for key in arrays}


def wording() -> Weights:
    return named(WORDING)


def meaning() -> Weights:
    return named(settings.EMBEDDING_MODEL)


def path_of(name: str) -> Path:
    return FOLDER / f"{name.replace('/', '--')[-200:]}.npz"
