"""Telling a command from a message."""

import re
from typing import NamedTuple

# In a group it may follow a mention of the agent, or carry one.
_START = re.compile(r"(?i)\s*(?:<?@[^\s>]{1,64}>?[,:]?\s+)?/active[-_]memory(?:@\w+)?(?![\w/-]|\.\w)[:,]?\s*")
_LONGEST = 400
_SYNONYMS = {"enable": "on", "enabled": "on", "disable": "off", "disabled": "off", "list": "show"}


class Command(NamedTuple):
    words: list[str]  # Of its first line, in lower case.
    more: bool  # Whether further text follows.


def is_command(text: str) -> bool:
    return bool(_START.match(text))


def parse(text: str) -> Command | None:
    if not (start := _START.match(text)):
        return None
    line = text[start.end() : start.end() + _LONGEST].partition("\n")[0]
    words = [word for each in line.lower().replace(",", " ").split() if (word := each.strip(".!:;#"))]
    words[:1] = [_SYNONYMS.get(word, word) for word in words[:1]]
    return Command(words, len(text.rstrip()) > start.end() + len(line))
