"""One line for each memory that is likely to matter. The agent fetches the rest by id."""

import textwrap
from zoneinfo import ZoneInfo

from recall.search.results import Hit

WIDTH = 120


def choose(worthy: list[Hit], room: int) -> list[Hit]:
    return worthy[:room]


def line(hit: Hit, zone: ZoneInfo) -> str:
    memory = hit.observation
    project = f" ({memory.project[:24]})" if memory.project else ""
    words = textwrap.shorten(memory.title or hit.snippet, WIDTH, placeholder="…")
    return f"#{memory.pk} [{memory.type}] {memory.at.astimezone(zone):%Y-%m-%d}{project} {words} ({hit.score:.2f})"
