"""Going: use policies.prepared.insert."""

from typing import Any

from policies import prepared


def insert(model: Any, rows: Any) -> None:
    prepared.insert(rows)
