"""Reading a message as a question to the store."""

import re
from collections.abc import Collection, Sequence, Set
from dataclasses import dataclass, field
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from recall.models import Observation
from recall.search import embedding, wants
from recall.search.wants import Wants
from recall.store import index, passages
from recall.text import dates, lexicon, sentences, words

MAX_KEYWORDS = 20
WHOLE = 400  # Of a longer message, only the ends are searched for: that is where people put their question.
LEANS = 0.08  # From this chance on, a message is also read with the exchange before it.
_MACHINE = re.compile(r"\d[:.-]\d\d[:.-]|[=\[\]{}|<>\\]|\w/\w+/|\b(?:INFO|DEBUG|WARN|WARNING|ERROR|TRACE)\b")
_OPENER = re.compile(r"(?is).*(?=\b(?:wh(?:at|en|ere|ich|o|y)|how) )")
_FIRST_PERSON = re.compile(r"(?i)\b(?:i|my|ich|meine?|yo|mis?|mi[oa]|je|mon|ma|ik|mijn|eu|meu|я|мо[йяи])\b|[我私僕]")
_WHEN = re.compile(
    r"\b(?:when|how long|(?:what|which) (?:year|month|day|date|time)|wann|cuando|quando|quand|wanneer)\b"
)


@dataclass(frozen=True)
class Asker:
    """Who asks, and what has just been said."""

    people: Collection[str] | None = ()  # Their identities. None stands for the one owner of everything in scope.
    exchange: Sequence[Observation] = ()  # The session's last messages, oldest first.
    history: frozenset[int] = frozenset()  # Memories that the model still has.

    @property
    def codes(self) -> list[int] | None:
        return None if self.people is None else list(map(index.person_code, self.people))

    def wrote(self, facts: np.ndarray) -> np.ndarray:
        if (codes := self.codes) is None:
            return np.ones(len(facts), bool)
        return (facts["person"] == np.array(codes, np.uint32)[:, None]).any(axis=0)


@dataclass
class Query:
    text: str
    keywords: dict[str, str]  # Each term with the word that it came from.
    named: list[int]  # The speakers that it names, as codes.
    at: int
    spans: list[dates.Span]  # The days that it names. An unclear date has two readings.
    asks_when: bool
    about_self: bool
    reading: np.ndarray | None  # The embedding model's.
    wants: Wants
    # The exchange that it may lean on.
    earlier_terms: list[str] = field(default_factory=list)
    earlier_reading: np.ndarray | None = None

    @property
    def has_earlier(self) -> bool:
        return bool(self.earlier_terms) or self.earlier_reading is not None

    def names_speaker_of(self, facts: np.ndarray) -> np.ndarray:
        return (facts["speaker"] == np.array(self.named, np.uint32)[:, None]).any(axis=0)


def parse(message: str, at: datetime, zone: ZoneInfo, speakers: Set[int], exchange: Sequence[Observation]) -> Query:
    text = focus(message)
    spans = dates.find(text, at, zone)
    start, stop = spans[0].where if spans else (0, 0)
    said = words.split(f"{text[:start]} {text[stop:]}")
    named = names_in(text, speakers)
    unnamed = [word for word in said if words.name_code(word) not in named.values()]
    keywords = words.keywords([word for word in unnamed if word not in lexicon.FRAMING])
    if not (keywords or spans):
        keywords, named = words.keywords(said), {}
    read = _read(own := in_first_person(text, list(named)))
    wanted = wants.of(own, read)
    query = Query(
        text=text,
        keywords=dict(list(keywords.items())[-MAX_KEYWORDS:]),
        named=list(named.values()),
        at=int(at.timestamp()),
        spans=spans,
        about_self=not named and bool(_FIRST_PERSON.search(text)),
        asks_when=bool(_WHEN.search(" ".join(said))),
        reading=read,
        wants=wanted if exchange else wanted.alone(),
    )
    # "What's the number again?" reads like a whole question, but names too little to be one.
    sparse = len(keywords) <= (2 if text.isascii() else 4) and not (named or spans) and query.wants.nothing < 0.5
    if exchange and (query.wants.leaning > LEANS or sparse):
        # The person's own words say best what the talk is about, so they get more room than the reply.
        earlier = " ".join(
            sentences.opening(focus(each.content), 240 if each.role == "user" else 120) for each in exchange
        )
        query.earlier_terms = [term for term in words.keywords(words.split(earlier)) if term not in keywords][
            :MAX_KEYWORDS
        ]
        query.earlier_reading = None if read is None else _read(f"{earlier} {text}")
    return query


def focus(message: str) -> str:
    """The message, or for a long one its own words at either end, without what was pasted between them."""
    if len(message := message.strip()) <= WHOLE:
        return message
    head, tail = (
        [part[a:b] for a, b in sentences.spans(part)] for part in (message[: WHOLE // 2], message[-WHOLE // 2 :])
    )
    if _MACHINE.search(tail[-1]) and (opener := _OPENER.match(tail[-1])):
        tail = ["", tail[-1][opener.end() :]]
    own = [each for each in [*(head[:-1] or head), *(tail[1:] or tail)] if not _MACHINE.search(each)]
    return " ".join(own) or tail[-1]


def names_in(text: str, speakers: Set[int]) -> dict[str, int]:
    """A name picks a speaker, who says "I" and not their name. In lower case beside capitals, it is just a word."""
    names = filter(str.islower if text.islower() else str.istitle, re.findall(r"\w+", text))
    return {name: code for name in names if (code := passages.speaker_code(name)) in speakers}


def in_first_person(text: str, named: list[str]) -> str:
    """As the first who is named would put it, speaking to the others."""
    if not named or not text.isascii():
        return text
    forms = dict.fromkeys(named, ("you", "your")) | {named[0]: ("I", "my")}
    return re.sub(rf"\b({'|'.join(named)})\b('s)?", lambda name: forms[name[1]][bool(name[2])], text)


def _read(text: str) -> np.ndarray | None:
    return embedding.read(embedding.plain(text)) if embedding.understands(text) else None
