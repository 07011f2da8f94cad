"""What running a store takes that the ORM does not offer. Each database has a module with the same functions."""

from importlib import import_module
from typing import Any

from django.db import connection


def current() -> Any:
    return of(connection)


def of(database: Any) -> Any:
    return import_module(f"{__name__}.{database.vendor}")
