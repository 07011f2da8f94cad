"""Steering a query towards the index that narrows it most."""

from typing import Any

from django.db.models import Q


def unindexed(*conditions: Q, **lookups: Any) -> Q:
    """Conditions that are checked but pick no index. SQLite cannot tell that an agent has more rows than a person."""
    return ~Q(~Q(*conditions, **lookups))
