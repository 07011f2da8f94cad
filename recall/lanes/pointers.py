"""One line for each memory that is likely to matter. The agent fetches the rest by id."""

from zoneinfo import ZoneInfo

from recall.search import snippets
from recall.search.results import Hit

WIDTH = 100  # Of the memory's own words.


def choose(worthy: list[Hit], room: int) -> list[Hit]:
    return worthy[: max(room, 0)]


def line(hit: Hit, zone: ZoneInfo) -> str:
    memory = hit.observation
    project = f" ({' '.join(memory.project[:24].split())})" if memory.project else ""
    words = snippets.of(hit, WIDTH)
    return f"#{memory.pk} [{memory.type}] {memory.at.astimezone(zone):%Y-%m-%d}{project} {words} ({hit.score:.2f})"
