"""Many values, a query's worth at a time."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


def batches(items: Iterable[T], size: int = 5000) -> Iterator[list[T]]:
    """Pieces that are small enough for one query's parameters."""
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch
