"""Strips what a gateway, or this console, wrapped around a person's own words."""

import re

_OUR_BLOCKS = [
    ("<active_memory_plugin>", "</active_memory_plugin>"),
    ("<memory_pointers>", "</memory_pointers>"),
    ("<engram-memory>", "</engram-memory>"),
    ("<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>", "<<<END_OPENCLAW_INTERNAL_CONTEXT>>>"),
]
_TIME = r"\[(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun) \d{4}-\d\d-\d\d \d\d:\d\d(?::\d\d)?(?: [\w+:/-]{1,32})?\]"
_METADATA = (
    r"(?:(?:Conversation info|Sender)(?: \(untrusted[^)\n]{0,40}\))?:(?: ⟦openclaw:ctx⟧)?"
    r"|[^\n]{1,60}(?: \(untrusted[^)\n]{0,40}\):|: ⟦openclaw:ctx⟧))"
    r"\s{1,8}```json\s.{0,20000}?\n```"
)
_PREFIXES = re.compile(rf"(?:(?:{_TIME}|{_METADATA})\s*)+", re.DOTALL)


def unwrap(text: str) -> str:
    for opening, closing in _OUR_BLOCKS:
        if closing in text:
            text = _without(text, opening, closing)
    text = text.strip()
    return text[prefix.end() :] if (prefix := _PREFIXES.match(text)) else text


def _without(text: str, opening: str, closing: str) -> str:
    *pieces, tail = text.split(closing)
    kept = []
    for piece in pieces:
        before, found, _ = piece.rpartition(opening)
        kept.append(re.sub(r"(?m)^Context:\s{1,4}\Z", "", before) if found else piece + closing)
    return "".join(kept) + tail
