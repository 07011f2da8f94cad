"""Strips what a gateway or a memory tool wrapped around a person's own words."""

import re

# What this console and other memory tools put before a message. Any other tag is the person's own.
_INJECTED = (
    *("active_memory_plugin", "memory_pointers", "memory_profile", "engram-memory", "system-reminder"),
    *("relevant-memories", "hindsight_memories", "supermemory-context", "memory-context", "claude-mem-context"),
)
_BLOCKS = [
    *((re.compile(rf"<{tag}(?: [^<>]{{0,400}})?>"), f"</{tag}>") for tag in _INJECTED),
    (re.compile("<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>"), "<<<END_OPENCLAW_INTERNAL_CONTEXT>>>"),
]
_TIME = r"\[(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun) \d{4}-\d\d-\d\d \d\d:\d\d(?::\d\d)?(?: [\w+:/-]{1,32})?\]"
_METADATA = (
    r"(?:(?:Conversation info|Sender)(?: \(untrusted[^)\n]{0,40}\))?:(?: ⟦openclaw:ctx⟧)?"
    r"|[^\n]{1,60}(?: \(untrusted[^)\n]{0,40}\):|: ⟦openclaw:ctx⟧))"
    r"\s{1,8}```json\s.{0,20000}?\n```"
)
_PREFIXES = re.compile(rf"(?:(?:{_TIME}|{_METADATA})\s*)++", re.DOTALL)


def unwrap(text: str) -> str:
    for opening, closing in _BLOCKS:
        if closing in text:
            text = _without(text, opening, closing)
    text = text.strip()
    return text[prefix.end() :] if (prefix := _PREFIXES.match(text)) else text


def _without(text: str, opening: re.Pattern[str], closing: str) -> str:
    *pieces, tail = text.split(closing)
    kept = []
    for piece in pieces:
        start = max((found.start() for found in opening.finditer(piece)), default=None)
        kept.append(piece + closing if start is None else re.sub(r"(?m)^Context:\s{1,4}\Z", "", piece[:start]))
    return "".join(kept) + tail
