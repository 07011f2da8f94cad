"""What a database must supply for search. It finds candidates; it ranks nothing."""

from collections.abc import Sequence
from importlib import import_module
from typing import NamedTuple, Protocol, cast

import numpy as np
from django.db import connection

from recall.store.passages import code
from recall.store.scope import Scope

# What the ranker reads of a passage. `session` may be any number that tells sessions apart.
FACTS = np.dtype(
    [(name, np.int64) for name in ("observation", "at")]
    + [(name, np.uint32) for name in ("speaker", "person")]
    + [(name, np.int32) for name in ("session", "traits", "start", "stop", "length", "label")]
)


class Postings(NamedTuple):
    ids: np.ndarray  # Passages that hold a term: all of them, or for a common term the newest few thousand.
    total: float  # How many there are in scope, perhaps estimated.


class Reader(Protocol):
    """One search's view of a scope. Ids are the reader's own numbers for passages, and never lie outside the scope."""

    size: int  # How many passages are in scope.

    def sample(self, count: int) -> np.ndarray:
        """About `count` passages spread over the scope, or all if it has no more. The same ones each time."""

    def postings(self, terms: Sequence[str]) -> list[Postings]: ...

    def nearest(self, vector: np.ndarray, count: int) -> np.ndarray:
        """The passages whose vectors point most nearly this way."""

    def between(self, start: int, stop: int, count: int) -> np.ndarray:
        """The newest passages with start <= at < stop, in order of time."""

    def neighbours(self, ids: np.ndarray, reach: int) -> np.ndarray:
        """For each id a row of 2 * reach + 1: its session's passages around it, by observation id; -1 for none."""

    def facts(self, ids: np.ndarray) -> np.ndarray:
        """A FACTS record for each id."""

    def terms(self, ids: np.ndarray) -> list[str]:
        """Each passage's terms, with spaces between. One that has just been deleted has none."""

    def labelled(self, mask: int, people: Sequence[int] | None, count: int) -> np.ndarray:
        """These people's passages, or anybody's, that are pinned or have a label in `mask` (0xFF). Newest first."""

    def vectors(self, ids: np.ndarray) -> np.ndarray:
        """A row for each id, of any scale. It is all zeros if the configured model has not embedded the passage."""


class Backend(Protocol):
    """A module of this package."""

    def read(self, scope: Scope) -> Reader: ...

    def warm(self) -> None:
        """Do ahead of time what would slow the first search."""

    def keep_up(self) -> None:
        """Follow what has been written, so that no search has much to catch up on."""

    def adopt(self) -> None:
        """Complete the passages that have just been copied from the other kind of database."""

    def refresh(self) -> None:
        """Let go of what has been deleted."""

    def reset(self) -> None: ...


def as_number(value: str | int) -> int:
    """A partition's value, as passages hold it."""
    return code(value) if isinstance(value, str) else int(value)


def backend() -> Backend:
    name = {"sqlite": "sqlite", "postgresql": "postgres"}[connection.vendor]
    return cast(Backend, import_module(f"{__name__}.{name}"))
