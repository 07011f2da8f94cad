"""Knowing a secret again when a reply repeats it, without keeping the secret."""

import re
import threading
from collections import OrderedDict
from collections.abc import Hashable, Iterator

from recall.text.redaction import REDACTED

MESSAGES = 20  # A secret is looked for until its conversation has had so many more.
CONVERSATIONS, MOST_SECRETS, MOST_WORDS = 10_000, 16, 32
_WORD = re.compile(r"[^\W_\u2e80-\uffef]+|(?=\w)[\u2e80-\uffef]")

# The hash of its first word, how many words it has, and the hash of them all. Python salts these for each process.
Mark = tuple[int, int, int]

_ages: OrderedDict[Hashable, dict[Mark, int]] = OrderedDict()  # By conversation, in messages.
_changing = threading.Lock()


def note(conversation: Hashable, told: str, kept: str) -> None:
    """Take in a person's message, as it was before and after redaction."""
    marks = [mark for each in _redacted(told, kept) if (mark := _mark(each))]
    with _changing:
        ages = {mark: age + 1 for mark, age in _ages.pop(conversation, {}).items() if age < MESSAGES}
        if ages := ages | dict.fromkeys(marks, 0):
            _ages[conversation] = dict(list(ages.items())[-MOST_SECRETS:])
        if len(_ages) > CONVERSATIONS:
            _ages.popitem(last=False)


def hide(conversation: Hashable, reply: str) -> str:
    if not (marks := _ages.get(conversation)):
        return reply
    found, firsts = list(_WORD.finditer(reply)), {first for first, _, _ in marks}
    words, kept, start = [each[0].casefold() for each in found], [], 0
    for place, word in enumerate(words):
        if hash(word) not in firsts or found[place].start() < start:
            continue
        if sizes := [size for _, size, whole in marks if hash(tuple(words[place : place + size])) == whole]:
            kept += [reply[start : found[place].start()], REDACTED]
            start = found[place + max(sizes) - 1].end()
    return "".join(kept) + reply[start:]


forget = _ages.clear


def _redacted(told: str, kept: str) -> Iterator[str]:
    first, *pieces = kept.split(REDACTED)
    start = len(first)
    for number, piece in enumerate(pieces[:MOST_SECRETS], 1):
        if (stop := told.rfind(piece) if number == len(pieces) else told.find(piece, start + 1)) < 0:
            return
        yield re.sub(r"(?i)</?private\s*>|\[REDACTED]", " ", told[start:stop])
        start = stop + len(piece)


def _mark(secret: str) -> Mark | None:
    words = tuple(word.casefold() for word in _WORD.findall(secret))
    return (hash(words[0]), len(words), hash(words)) if len(words) <= MOST_WORDS and len("".join(words)) > 2 else None
