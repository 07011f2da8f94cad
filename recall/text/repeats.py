"""Whether a reply repeats the words of a memory, rather than those of the question that it answers."""

import re
from typing import NamedTuple

from recall.text import lexicon, words
from recall.text.sentences import spans

_NAME_OR_CODE = re.compile(r"(?<=[\w,] )[A-ZÀ-ÞА-Я]\w+|(?<!\w)(?=\w{3})[^\W\d]{0,40}\d\w*")
_QUESTION = re.compile(r"(?i)(?:wh(?:ats?|en|ere|ich|o|y)|how|can|could|should|do|does|did|is|are) ")
_EMPTY = frozenset(words.keywords(sorted(lexicon.PLEASANTRIES | lexicon.COMMON | {"redacted"})))
_LONGEST = 20_000  # Characters that are compared.
_BRIEF = 500


class Sentence(NamedTuple):
    terms: frozenset[str]
    marks: frozenset[str]  # The terms that give it away by themselves.
    asks: bool


def terms(text: str) -> frozenset[str]:
    return frozenset(_terms(text[:_LONGEST]))


def sentences(text: str, *, marked: bool = False) -> list[Sentence]:
    """`marked` is for what a person wrote: in a few lines of theirs, a single name or code is the point."""
    found = []
    for start, stop in spans(text[:_LONGEST]):
        if said := _terms(sentence := text[start:stop]):
            marks = []
            if marked and len(text) <= _BRIEF:
                # A short statement ends on its news: "My diagnosis is lupus".
                marks = _terms(" ".join(_NAME_OR_CODE.findall(sentence))) + (said[-1:] if len(said) <= 3 else [])
            asks = sentence.endswith(("?", "？")) or bool(_QUESTION.match(sentence))
            found.append(Sentence(frozenset(said), frozenset(marks), asks))
    return found


def repeats(reply: list[Sentence], memory: list[Sentence], asked: frozenset[str], *, seen: bool) -> bool:
    """If the model has not surely `seen` the memory, only a sentence that says all of it and little else counts."""
    anywhere = frozenset().union(*(each.terms for each in reply)) - asked
    return any(
        _repeats(said.terms - asked, told, asked, loosely=seen and not told.asks)
        for told in memory
        if not told.terms.isdisjoint(anywhere)
        for said in reply
    )


def _repeats(said: frozenset[str], told: Sentence, asked: frozenset[str], *, loosely: bool) -> bool:
    if not (shared := said & told.terms):
        return False
    unsaid, little_else = told.terms - asked - said, 2 * len(shared) >= len(said)
    if not loosely:
        return little_else and len(told.terms) > 1 and 4 * len(unsaid) <= len(told.terms)
    return bool(shared & told.marks) or len(shared) == len(said) or len(shared) >= max(min(len(unsaid), 4), 2)


def _terms(text: str) -> list[str]:
    return [term for term in words.keywords(words.split(text)) if term not in _EMPTY]
