"""The built-in responder. It is no language model: it reads the hidden context, and nothing else, back to the user."""

import re
from typing import NamedTuple
from xml.sax.saxutils import unescape

from recall.turn import context

_BLOCK = re.compile(r"^<(active_memory_plugin|memory_pointers)>\n(.*?)\n</\1>", re.DOTALL | re.MULTILINE)
_LINE = re.compile(r"#(?P<id>\d+) (?P<day>\S+)(?: \d\d:\d\d)? (?P<who>.*?): (?P<words>.*)")


class Quote(NamedTuple):
    words: str
    source: str = ""  # When it was said, and by whom.
    memory_id: str = ""


class Response(NamedTuple):
    lead: str
    quotes: list[Quote]
    related: list[Quote]  # The pointers that came with a fuller answer.


def respond(hidden: str) -> Response:
    lines: dict[str, list[str]] = {"active_memory_plugin": [], "memory_pointers": []}
    for tag, body in _BLOCK.findall(hidden):
        lines[tag] += [unescape(line) for line in body.split("\n")[1:]]
    recalled, pointed = ([quote for line in block for quote in _quotes(line)] for block in lines.values())
    if recalled:
        return Response("Here is what I remember.", recalled, pointed)
    if pointed:
        return Response("That reminds me of something.", pointed, [])
    if context.UNAVAILABLE_NOTE in hidden:
        return Response("I could not search my memory this time.", [], [])
    if context.NO_INTENT_NOTE in hidden:
        return Response("I had no need to look anything up.", [], [])
    return Response("I was given no memories to go on.", [], [])


def _quotes(line: str) -> list[Quote]:
    entry = _LINE.fullmatch(line)
    return [Quote(entry["words"], f"{entry['day']} · {entry['who']}", entry["id"]) if entry else Quote(line)]
