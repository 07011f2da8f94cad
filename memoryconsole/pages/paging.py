"""Pages of rows that cost the same however long the list is, because nothing is counted."""

from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest


@dataclass
class Page:
    rows: list[Any]
    number: int
    has_next: bool


def paginate(request: HttpRequest, rows: QuerySet[Any] | list[Any], size: int = 50) -> Page:
    """The rows for `?page=`. Show its links with `{% include "parts/pager.html" %}`."""
    asked = request.GET.get("page", "")
    number = max(int(asked), 1) if asked.isdecimal() and len(asked) < 8 else 1
    found = list(rows[(number - 1) * size : number * size + 1])
    return Page(found[:size], number, len(found) > size)
