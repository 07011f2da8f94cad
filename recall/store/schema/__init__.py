"""What each database keeps beside the table of passages, and how it is written. Migrations create most of it."""

from collections.abc import Collection, Sequence
from importlib import import_module
from typing import NamedTuple, Protocol, cast

import numpy as np
from django.db import connection
from django.db.models import Q

# A passage's `model` until it is embedded. What somebody has just said goes before imports and the rest of a paste.
FRESH, LATER = 0, -1
KINDS = 0xFF  # The bits of a label by which passages can be looked up.


class Embedded(NamedTuple):
    """What a model made of some passages. Each array has a row for each id."""

    ids: list[int]
    model: int
    vectors: np.ndarray  # A signed byte for each dimension.
    signs: np.ndarray
    labels: np.ndarray


class Schema(Protocol):
    """A module of this package. The database itself keeps its indexes in step with the rows, cascades included."""

    UNEMBEDDED: bytes | None  # A passage's `vector` while it waits.

    def set_muted(self, observation_ids: Sequence[int], muted: bool) -> None: ...

    def save(self, embedded: Embedded) -> None:
        """Some of the passages may have been deleted meanwhile."""

    def holding(self, terms: Collection[str]) -> dict[str, Q]:
        """For each term, the condition that an observation holds it."""


def schema() -> Schema:
    name = {"sqlite": "sqlite", "postgresql": "postgres"}[connection.vendor]
    return cast(Schema, import_module(f"{__name__}.{name}"))
