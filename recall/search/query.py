"""Reading a message as a question to the store."""

import re
from collections.abc import Set
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from recall.search import embedding
from recall.store import passages
from recall.store.passages import Trait
from recall.text import dates, lexicon, words

MAX_KEYWORDS = 20
WHOLE = 600  # Of a longer message, only the part that speaks to the agent is searched for.
_SENTENCES = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\s*\n\s*")
_OPENER = re.compile(r"\b(?:Wh(?:at|en|ere|ich|o|y)|How|Do|Did|Can|Could|Is|Was|Remind|Tell) ")
_MACHINE = re.compile(r"\d[:.-]\d\d|[=\[\]{}|<>\\_]|\w/\w+/|\b(?:INFO|DEBUG|WARN|WARNING|ERROR|TRACE)\b")
_WHEN = re.compile(r"\b(?:when|how long|(?:what|which) (?:year|month|day|date|time)|wann|cuando|quando|wanneer)\b")
_HOW_MANY = re.compile(r"\bhow (?:many|much|old|often)\b")
_SEVERAL = re.compile(r"^(?:what|which) (?:\w+ ){0,3}(?:\w+s (?:has|have|did|does|do)|are)\b|\bboth\b")
_PARTICULAR = re.compile(r"(?<=[a-z,] )[A-Z]\w+|(?<=favorite )\w+|(?<=favourite )\w+")
# Each term for a relative or a pet: its kind, and which one of that kind it is.
KIN = {
    term: (kind, group)
    for kind, groups in enumerate((lexicon.RELATIVES, lexicon.PETS))
    for group in groups
    for term in words.keywords(group.split(":"))
}
_NAMING = frozenset({"where", "who", "which", "name", "names", "called", "city", "country", "book", "movie", "title"})
_LATEST = frozenset({"now", "current", "currently", "latest", "recent", "recently", "still", "last", "newest"})
_EARLIEST = frozenset({"first", "originally", "initially", "before", "previously", "previous", "used"})


@dataclass(frozen=True)
class Query:
    keywords: dict[str, str]  # Each term with the word that it came from.
    particular: Set[str]  # Terms that a memory can hardly put in other words, as it can a "car".
    date_terms: list[str]  # A message may spell out the same date.
    terms: frozenset[str]  # All of them, as this message would be indexed.
    names: list[int]  # Each word as a speaker's code.
    meaning: str  # What is embedded.
    at: int
    span: dates.Span | None
    traits: int
    wording: dict[str, float]

    def names_speaker_of(self, facts: np.ndarray) -> np.ndarray:
        return (facts["speaker"] == np.array(self.names, np.uint32)[:, None]).any(axis=0)


def parse(message: str, at: datetime, zone: ZoneInfo, speakers: Set[int]) -> Query:
    text = focus(message)
    said = words.split(text)
    span = dates.find(text, at, zone)
    start, stop = span.where if span else (0, 0)
    names = {word: words.name_code(word) for word in said if word not in lexicon.STOP or word.title() in text[1:]}
    named = {word for word, code in names.items() if code in speakers}

    undated = words.split(f"{text[:start]} {text[stop:]}") if span else said
    topic = [word for word in undated if word not in named]
    keywords = words.keywords([word for word in topic if word not in lexicon.FRAMING])
    if not (keywords or span):
        keywords = words.keywords(topic) or words.keywords(said)
    meaning = embedding.plain(text)
    if named:
        meaning = " ".join(word for word in meaning.split() if named.isdisjoint(words.split(word))) or meaning

    traits, present, joined = passages.traits_of(text, said), set(said), " ".join(said)
    wording = {
        "names a speaker": bool(named),
        "names two": len(named) > 1,
        "I": traits & Trait.FIRST_PERSON,
        "my": not present.isdisjoint(("my", "our")),
        "you": re.search(r"(?<!can )(?<!could )(?<!would )(?<!do )\b(?:you|your)\b", joined),
        "past": traits & Trait.PAST,
        "question": traits & Trait.HAS_QUESTION or not lexicon.ASKING.isdisjoint(said[:1]),
        "when": _WHEN.search(joined),
        "how many": _HOW_MANY.search(joined),
        "asks for a name": not present.isdisjoint(_NAMING),
        "why": not present.isdisjoint(("why", "reason", "inspired", "motivated", "motivates")),
        "feeling": not present.isdisjoint(("feel", "think", "describe", "say", "view")),
        "several": _SEVERAL.search(joined),
        "advice": not present.isdisjoint(lexicon.ADVICE),
        "liking": traits & Trait.LIKING,
        "latest": not present.isdisjoint(_LATEST),
        "earliest": not present.isdisjoint(_EARLIEST),
        "date": span,
        "one day": span and span.stop - span.start < 3 * 86_400,
    }
    return Query(
        keywords=dict(list(keywords.items())[-MAX_KEYWORDS:]),
        particular=KIN.keys() | words.terms(words.split(" ".join(_PARTICULAR.findall(text)))),
        date_terms=list(words.keywords([word for word in words.split(text[start:stop]) if word not in _LATEST]))[:3],
        terms=frozenset(words.terms(said)),
        names=list(names.values()),
        meaning=meaning,
        at=int(at.timestamp()),
        span=span,
        traits=traits,
        wording={name: float(bool(value)) for name, value in wording.items()},
    )


def focus(message: str) -> str:
    """The message, or for a long one its own words at either end, without what was pasted between them."""
    message = message.strip()
    if len(message) <= WHOLE:
        return message
    tail = _own_words(_SENTENCES.split(message[-WHOLE:])[::-1], from_end=True)[::-1]
    head = _own_words(_SENTENCES.split(message[: WHOLE // 2])[:-1], from_end=False)
    asking = [part for part in (head, tail) if any(sentence.endswith(("?", "？")) for sentence in part)]
    if asking and len(message) > 4 * WHOLE:
        # Beside a pasted document, even prose may be part of the paste.
        questions = [number for number, sentence in enumerate(asking[-1]) if sentence.endswith(("?", "？"))]
        short = len(asking[-1][questions[0]]) < 25
        return " ".join(asking[-1][max(questions[0] - short, 0) : questions[-1] + 1])
    return " ".join(head + tail) or message[-WHOLE // 3 :]


def _own_words(sentences: list[str], *, from_end: bool) -> list[str]:
    """The first sentences, up to one that a machine wrote."""
    own: list[str] = []
    for sentence in filter(None, sentences):
        if _MACHINE.search(sentence) or len(sentence) > WHOLE // 2:
            if not own and (openers := list(_OPENER.finditer(sentence))) and from_end:
                return [sentence[openers[-1].start() :]]
            return [sentence[-200:]] if not own and sentence.endswith(("?", "？")) else own
        own.append(sentence)
    return own
