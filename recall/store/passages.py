"""Cutting an observation into passages, which for a person's message are its sentences."""

import hashlib
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from recall.models import MESSAGE_TYPES, Observation
from recall.text import lexicon, sentences, words

VERSION = 2  # Raise it when passages are cut differently, and existing stores are indexed again.
REPLY_CHARS = 200  # The sentences of a long reply are joined up to this many characters.
TITLE_CHARS = 300
_NAME = re.compile(r"(?<=[^\W\d_][ ,])[A-ZÀ-ÞА-Я]\w|\"")  # A capital within a sentence, or a title in quotes.
_COLON = re.compile(r":(?!\S)|：")


class Trait:
    """The bits of `Passage.traits`. They are plain numbers, because an enum's arithmetic would slow imports."""

    PRIVATE, MUTED, NOTE, REPLY = (1 << bit for bit in range(4))
    QUESTION, TIME, NUMBER, NAME = (1 << bit for bit in (6, 10, 11, 17))
    PINNED, REMOVED, QUOTED, COLON = (1 << bit for bit in range(20, 24))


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
    reply, text = memory.type == MESSAGE_TYPES["assistant"], memory.content
    kind = Trait.REPLY if reply else 0 if memory.type == MESSAGE_TYPES["user"] else Trait.NOTE
    common = kind | Trait.PRIVATE * memory.private | Trait.MUTED * memory.muted | Trait.PINNED * memory.pinned
    title = words.split(memory.title[:TITLE_CHARS]) if memory.title else []
    place = (memory.pk, memory.agent_id, memory.session_id or 0, code(memory.realm), code(memory.pool))
    at, speaker = int(memory.at.timestamp()), speaker_code(memory.speaker)
    spans = _joined(sentences.spans(text)) if reply and len(text) > 2 * REPLY_CHARS else sentences.spans(text)
    for (start, stop), quoted in zip(spans, sentences.foreign(text, spans), strict=True):
        said = words.split(sentence := text[start:stop])
        terms = words.terms(title + said)
        traits = common | _traits_of(sentence, said) | Trait.QUOTED * (quoted and not kind)
        if label := memory.labels and memory.labels.get(sentence_key(sentence)):
            traits = traits & ~Trait.PINNED | (Trait.PINNED if label == "pinned" else Trait.REMOVED)
        yield Row(*place, at, speaker, traits, start, stop, len(terms), " ".join(terms))


def text_of(title: str, passage: str) -> str:
    """What is embedded for a passage."""
    return f"{title[:TITLE_CHARS]}. {passage}" if title and not passage.startswith(title) else passage


def _traits_of(sentence: str, said: list[str]) -> int:
    traits = Trait.NUMBER * any(map(str.isdigit, sentence)) | Trait.NAME * bool(_NAME.search(sentence))
    traits |= Trait.QUESTION * sentence.endswith(("?", "？", "؟")) | Trait.COLON * bool(_COLON.search(sentence))
    return traits | Trait.TIME * (not lexicon.TIME_WORDS.isdisjoint(said))


@lru_cache(maxsize=1024)
def speaker_code(speaker: str) -> int:
    """People are asked about by their first name."""
    name = words.split(speaker[:100])
    return words.name_code(name[0]) if name and name[0] not in ("user", "assistant", "the") else 0


def forget() -> None:
    """Drop the words and names that are remembered for speed."""
    code.cache_clear()
    speaker_code.cache_clear()
    words.forget()


def _joined(spans: list[sentences.Span]) -> list[sentences.Span]:
    joined = spans[:1]
    for start, stop in spans[1:]:
        if stop - joined[-1][0] <= REPLY_CHARS:
            start = joined.pop()[0]
        joined.append((start, stop))
    return joined
