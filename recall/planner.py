"""Steering a query towards the index that narrows it most."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar

from django.db.models import Q

T = TypeVar("T")


def merely(**conditions: Any) -> Q:
    """Conditions that are checked but pick no index. SQLite cannot tell that an agent has more rows than a person."""
    return ~Q(~Q(**conditions))


def batches(items: Iterable[T], size: int = 500) -> Iterator[list[T]]:
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch
