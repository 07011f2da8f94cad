"""The few words of a memory that best show why it was found."""

import re
from bisect import bisect_left
from collections.abc import Collection
from itertools import pairwise

from recall.search import words
from recall.search.results import Hit

_PIECE = re.compile(rf"{words.UNSPACED.pattern}{{1,4}}|(?:(?!{words.UNSPACED.pattern})\S){{1,40}}")
_ASCII_PIECE = re.compile(r"\S{1,40}")
_SENTENCE_END = (".", "!", "?", "。", "！", "？", ":")


def around(text: str, terms: Collection[str], width: int) -> str:
    """At most `width` characters of `text`, cut between words, where most of the terms are."""
    if len(text := " ".join(text.split())) <= width:
        return text
    pieces = [match.span() for match in (_ASCII_PIECE if text.isascii() else _PIECE).finditer(text)]
    initials = {term[0] for term in terms}
    # One character more, because a pair in a script without spaces may lie across two pieces.
    likely = [(a, b, text[a : b + 1]) for a, b in pieces if text[a].lower() in initials or not "A" <= text[a] <= "z"]
    held = [(a, b, hit) for a, b, piece in likely if (hit := {*words.terms(words.split(piece))}.intersection(terms))]
    openings = [0, *(a for (_, end), (a, _) in pairwise(pieces) if text[end - 1] in _SENTENCE_END)]
    lead_ins = [pieces[bisect_left(pieces, (start - width // 3,))][0] for start, _, _ in held]

    def worth(start: int) -> float:
        shown = {term for a, b, hit in held if start <= a and b <= start + width - 2 for term in hit}
        # What answers a question tends to follow its words, so they had better not come at the very end.
        early = any(start <= a <= start + width // 2 for a, _, _ in held)
        return len(shown) + 0.6 * early + 0.5 * (start in openings)

    start = max([*openings, *lead_ins], key=worth)
    # With room to spare at the end, take in the sentences before.
    start = min([start, *(each for each in openings if len(text) - each < width)])
    if len(text) - start < width:
        return "…" + text[start:]
    stop = max((b for _, b in pieces if start < b <= start + width - 2), default=start + width - 2)
    return f"{'…' * bool(start)}{text[start:stop]}…"


def of(hit: Hit, width: int) -> str:
    """A hit in at most `width` characters. A note's title leads, and its text follows as far as there is room."""
    title = "" if hit.observation.is_message else around(hit.observation.title[:300], hit.terms, width)
    if not title or hit.snippet.startswith(title.rstrip(".…")):
        return around(hit.snippet[:2000], hit.terms, width)
    room = width - len(title) - 2
    return f"{title}: {around(hit.snippet[:2000], hit.terms, room)}" if room >= min(30, len(hit.snippet)) else title
