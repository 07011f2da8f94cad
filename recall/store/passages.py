"""Cutting an observation into passages, and noting what kind of text each one is."""

import hashlib
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from recall.models import MESSAGE_TYPES, Observation
from recall.text import lexicon, words

WHOLE = 500  # A text up to this many characters is one passage.
PART = 360  # A longer one is cut at the last break before this many.
TITLE_CHARS = 300
_BREAKS = [re.compile(rf"(?s).*{end}") for end in (r"\n\s*\n", r"(?:[.!?]\s|[\n。！？])", r"[\s,，、]")]
_STATEMENT = re.compile(r"\w\w[^.!?。！？\n]{8}(?:[.!\n]\s|[。！])")
_NAME = re.compile(r' (?:"|(?<=[a-z] )(?<!Hey )(?<!Hi )(?<!hanks )[A-Z][A-Za-z])')  # Or a title in quotes.
_UNSPACED_PLEASANTRY = re.compile(f"(?:{lexicon.UNSPACED_PLEASANTRIES})+")
_GREETED = re.compile(r"\b(?i:hi|hey|hello|bye|(?:thanks|thank you|help|welcome|morning),),? ([A-Z]\w+)(?:[!.,]|$)")
_ASKING = lexicon.ASKING | lexicon.ORDERING
_EMPTY_WORDS = lexicon.STOP | lexicon.PLEASANTRIES
_DOES_NOT_KNOW = re.compile(
    r"\bI(?: do not| don.?t| can.?t| cannot| could not| couldn.?t)(?: \w+){0,2} (?:know|recall|remember|find|see any|"
    r"have (?:any |a |that |the |enough )?(?:access|information|record|memor|details|note|context|stored|anything))|"
    r"\bI have no(?:thing| (?:record|memor|information|idea|way))|\bI.m not sure (?:what|which|who|where|when)|"
    r"\byou (?:haven.?t|have not|never|didn.?t) (?:told|tell|mention|share)|\bnothing (?:in (?:my )?memory|stored)|"
    r"\bwei(?:ß|ss) (?:ich|es|das)(?: leider)? nicht|\bno (?:lo )?(?:sé|recuerdo)\b|\bnon (?:lo so|ricordo)|"
    r"\bweet (?:ik|het) niet|我不(?:知道|记得)|[わ分]かりません|覚えていません|모르겠",
    re.IGNORECASE,
)
_DOUBT = frozenset({"t", "not", "no", "cannot", "never", "nothing", "dont", "cant", "nicht", "non", "niet"})


class Trait:
    """The bits of `Passage.traits`. They are plain numbers, because an enum's arithmetic would slow imports."""

    PRIVATE, MUTED, NOTE, REPLY, SMALL_TALK, DOES_NOT_KNOW, HAS_QUESTION, ONLY_ASKS = (1 << bit for bit in range(8))
    FIRST_PERSON, SECOND_PERSON, TIME, NUMBER, PAST, LIKING, PART, CONTINUES = (1 << bit for bit in range(8, 16))
    YESTERDAY, NAMES, REASON, FEELING = (1 << bit for bit in range(16, 20))


_BY_WORD: dict[str, int] = {}
for _trait, _words in {
    Trait.FIRST_PERSON: lexicon.FIRST_PERSON,
    Trait.SECOND_PERSON: lexicon.SECOND_PERSON,
    Trait.TIME: lexicon.TIME_WORDS,
    Trait.NUMBER: lexicon.NUMBER_WORDS,
    Trait.PAST: lexicon.PAST,
    Trait.LIKING: lexicon.LIKING,
    Trait.YESTERDAY: lexicon.YESTERDAY,
    Trait.REASON: lexicon.REASONS,
    Trait.FEELING: lexicon.FEELINGS,
}.items():
    _BY_WORD |= {word: _BY_WORD.get(word, 0) | _trait for word in _words}


class Row(NamedTuple):
    """A Passage's columns, ready to insert."""

    observation_id: int
    agent: int
    session: int
    realm: int
    pool: int
    at: int
    speaker: int
    traits: int
    start: int
    stop: int
    length: int
    terms: str


@lru_cache(maxsize=4096)
def code(name: str) -> int:
    """A realm, pool or model as a positive number. The empty name is 0."""
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest()) >> 1 if name else 0


def sentence_key(sentence: str) -> str:
    return hashlib.blake2b(sentence.strip().encode(), digest_size=8).hexdigest()


def rows(memory: Observation) -> Iterator[Row]:
    reply = memory.type == MESSAGE_TYPES["assistant"]
    kind = Trait.REPLY if reply else 0 if memory.type == MESSAGE_TYPES["user"] else Trait.NOTE
    common = kind | Trait.PRIVATE * memory.private | Trait.MUTED * memory.muted
    title = words.split(memory.title[:TITLE_CHARS]) if memory.title else []
    place = (memory.pk, memory.agent_id, memory.session_id or 0, code(memory.realm), code(memory.pool))
    at, speaker = int(memory.at.timestamp()), _speaker_code(memory.speaker)
    spans = _spans(memory.content)
    for start, stop in spans:
        text = memory.content[start:stop]
        said = title + words.split(text)
        terms = words.terms(said)
        traits = common | traits_of(text, said)
        if len(spans) > 1:
            traits |= Trait.PART | (Trait.CONTINUES if start else 0)
        elif reply and _does_not_know(text, said):
            traits |= Trait.DOES_NOT_KNOW
        if kind == Trait.NOTE:
            traits &= ~(Trait.SMALL_TALK | Trait.ONLY_ASKS)
        yield Row(*place, at, speaker, traits, start, stop, len(terms), " ".join(terms))


def text_of(title: str, passage: str) -> str:
    """What is embedded for a passage."""
    return f"{title[:TITLE_CHARS]}. {passage}" if title and not passage.startswith(title) else passage


def traits_of(text: str, said: list[str]) -> int:
    traits = 0 if "".join(said).isalpha() else Trait.NUMBER
    traits |= Trait.NAMES if _NAME.search(text) else 0
    for trait in filter(None, map(_BY_WORD.get, said)):
        traits |= trait
    if "?" in text or "？" in text:
        traits |= Trait.HAS_QUESTION
        if text.rstrip().endswith(("?", "？")) and not _STATEMENT.search(text):
            traits |= Trait.ONLY_ASKS
    elif 0 < len(said) < 20 and said[0] in _ASKING and not text.rstrip().endswith((".", "!")):
        traits |= Trait.HAS_QUESTION | Trait.ONLY_ASKS
    return traits | Trait.SMALL_TALK if len(said) < 25 and _is_small_talk(text, said) else traits


def _is_small_talk(text: str, said: list[str]) -> bool:
    if len(rest := set(said) - _EMPTY_WORDS) != 1:
        return not rest or (not text.isascii() and bool(_UNSPACED_PLEASANTRY.fullmatch("".join(said))))
    word, greeted = rest.pop(), _GREETED.search(text)
    return bool(_UNSPACED_PLEASANTRY.fullmatch(word) or (greeted and words.split(greeted[1]) == [word]))


def _does_not_know(text: str, said: list[str]) -> bool:
    if _DOUBT.isdisjoint(said[:12]) and (text.isascii() or not words.UNSPACED.search(text, 0, 40)):
        return False
    found = _DOES_NOT_KNOW.search(text, 0, 100)
    # "I don't know how she does it, but…" in the middle of a story is no refusal.
    return bool(found and found.start() < 32 and not re.match(r" (?:how|if|about you|why)", text[found.end() :]))


@lru_cache(maxsize=1024)
def _speaker_code(speaker: str) -> int:
    """People are asked about by their first name."""
    name = words.split(speaker[:100])
    return words.name_code(name[0]) if name and name[0] not in ("user", "assistant", "the") else 0


def forget() -> None:
    """Drop the words and names that are remembered for speed."""
    code.cache_clear()
    _speaker_code.cache_clear()
    words.forget()


def _spans(text: str) -> list[tuple[int, int]]:
    spans, start = [], 0
    while len(text) - start > WHOLE:
        breaks = (pattern.match(text, start + PART // 3, start + PART) for pattern in _BREAKS)
        if found := next(filter(None, breaks), None):
            spans.append((start, found.end()))
            start = found.end()
        else:  # With no break to cut at, overlap, so that no word is lost to the cut.
            spans.append((start, start + PART + words.MAX_WORD))
            start += PART
    return [*spans, (start, len(text))]
