"""The built-in responder. It is no language model: it reads the hidden context, and nothing else, back to the user."""

import re
from typing import NamedTuple
from xml.sax.saxutils import unescape

from recall import context

_BLOCK = re.compile(r"^<(active_memory_plugin|memory_pointers)>\n(.*?)\n</\1>", re.DOTALL | re.MULTILINE)
_FIXED = {context.AS_DATA, context.POINTERS_AS_DATA, context.NO_INTENT_NOTE, context.UNAVAILABLE_NOTE}
_QUOTE = re.compile(r"(\d{4}-\d\d-\d\d[^“]{0,40}): “(.*?)”(?= \d{4}-\d\d-\d\d|$)")
_NOTE = re.compile(r"- (?P<words>.*) \(Source: #(?P<id>\d+)\)")
_POINTER = re.compile(r"#(?P<id>\d+) \[.*?\] \S+ (?P<words>.*) \([\d.]+\)")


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
        lines[tag] += [unescape(line) for line in body.split("\n") if line not in _FIXED]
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
    if entry := _NOTE.fullmatch(line) or _POINTER.fullmatch(line):
        return [Quote(entry["words"], memory_id=entry["id"])]
    if _QUOTE.sub("", line).strip():  # A sub-agent's summary, and not a row of quotes.
        return [Quote(line)]
    return [Quote(words, source.replace(" ", " · ", 1)) for source, words in _QUOTE.findall(line)]
