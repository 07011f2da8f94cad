"""The few words of a memory that best show why it was found."""

import re
from collections.abc import Collection

from recall.search.results import Hit
from recall.text import words

_UNSPACED = words.UNSPACED.pattern
_PIECE = re.compile(rf"{_UNSPACED}{{1,4}}|(?:(?!{_UNSPACED})\S){{1,40}}")
_SENTENCE_END = re.compile(r"[.!?:] (?=.)|[。！？] ?(?=.)")
_FIRST_EDGE = re.compile(rf"(?<!\S)|(?={_UNSPACED})|$")
_LAST_EDGE = re.compile(rf".+(?:(?= )|(?<={_UNSPACED})(?=.))")


def around(text: str, terms: Collection[str], width: int) -> str:
    """At most `width` characters of `text`, cut between words, where most of the terms are."""
    if len(text := " ".join(text.split())) <= width:
        return text
    held = [(a, b, hit) for a, b in _likely(text, terms) if (hit := _terms_of(text[a:b]).intersection(terms))]
    openings = [0, *(end.end() for end in _SENTENCE_END.finditer(text))]
    lead_ins = [min(a, _FIRST_EDGE.search(text, max(a - width // 3, 0)).start()) for a, _, _ in held]  # type: ignore[union-attr]

    def worth(start: int) -> float:
        shown, early = set(), False
        for a, b, hit in held:
            if start <= a and b <= start + width - 2:
                shown |= hit
                # What answers a question tends to follow its words, so they had better not come at the very end.
                early |= a <= start + width // 2
        return len(shown) + 0.6 * early + 0.5 * (start in openings)

    start = max([*openings, *lead_ins], key=worth) if held else 0
    # With room to spare at the end, take in the sentences before.
    start = min([start, *(each for each in openings if len(text) - each < width)])
    if len(text) - start < width:
        return "…" + text[start:]
    whole = _LAST_EDGE.match(text, start, start + width - 1)
    stop = whole.end() if whole and whole.end() > start + width - 42 else start + width - 2
    return f"{'…' * bool(start)}{text[start:stop]}…"


def _likely(text: str, terms: Collection[str]) -> list[tuple[int, int]]:
    """Where a term may be. Stemming every word would be most of the cost."""
    if not text.isascii():  # One character more, because a pair in a script without spaces may lie across two pieces.
        return [(piece.start(), piece.end() + 1) for piece in _PIECE.finditer(text)]
    found, spaced = [], f" {words.blanked(text)} "
    for opening in {opening for term in terms for opening in words.openings(term)}:
        at = spaced.find(f" {opening}")
        while at >= 0:
            found.append((at, at + len(text[at : at + 40].partition(" ")[0])))
            at = spaced.find(f" {opening}", at + 1)
    return sorted(found)


def _terms_of(piece: str) -> set[str]:
    return set(words.terms(words.split(piece)))


def of(hit: Hit, width: int) -> str:
    """A hit in at most `width` characters. A note's title leads, and its text follows as far as there is room."""
    title = "" if hit.observation.is_message else around(hit.observation.title[:300], hit.terms, width)
    if not title or hit.snippet.startswith(title.rstrip(".…")):
        return around(hit.snippet[:2000], hit.terms, width)
    room = width - len(title) - 2
    return f"{title}: {around(hit.snippet[:2000], hit.terms, room)}" if room >= min(30, len(hit.snippet)) else title
