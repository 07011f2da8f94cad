"""Gathering the passages that may matter to a question, each with those around it. Nothing is weighed here."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from recall.search import labels
from recall.search.arrays import distinct, places_in, varied
from recall.search.backends import Reader
from recall.search.labels import Label
from recall.search.matching import Keywords, Meaning
from recall.search.query import Asker, Query
from recall.store.passages import Trait

DAY = 86_400
REACH = 5  # How many passages on each side are read.
FRAMED = 0.55  # What a lead-in such as "Fix this email:" adds. People often paste what is true of them.
BREADTH, DEEP_BREADTH = 20, 28  # Candidates taken from each source.


@dataclass
class Candidates:
    reader: Reader
    query: Query
    asker: Asker
    keywords: Keywords
    earlier_keywords: Keywords | None  # Those of the exchange that the question leans on.
    meaning: Meaning | None
    ids: np.ndarray  # Of the candidates and their neighbours, after a first entry that stands for no passage.
    known: np.ndarray  # The facts of each of `ids`.
    held: np.ndarray  # Which keywords each holds.
    vectors: np.ndarray  # The vector of each, if there is a `meaning`.
    window: np.ndarray  # For each candidate, the places in `ids` of the passages around it. It is in the middle.

    def __post_init__(self) -> None:
        self.own = self.window[:, REACH]
        self._lay_out()

    def only(self, numbers: np.ndarray) -> "Candidates":
        return replace(self, window=self.window[numbers])

    @cached_property
    def terms(self) -> list[list[str]]:
        """Each candidate's. They come from the database, so only the finalists are asked for theirs."""
        return [each.split() for each in self.reader.terms(self.ids[self.own])]

    def label(self, places: np.ndarray, found: np.ndarray) -> None:
        self.known["label"][places] = found
        self._lay_out()

    def _lay_out(self) -> None:
        self.around = self.known.take(self.window)
        self.facts = self.known.take(self.own)
        self.same = self.around["observation"] == self.facts["observation"][:, None]  # Which are of its own message.
        self.in_history = places_in(np.array(sorted(self.asker.history), int), self.facts["observation"]) >= 0
        # The chance that each is pasted or invented, in a person's message.
        self.foreign = labels.chance(self.facts, Label.FOREIGN) + FRAMED * labels.framed(
            self.facts, self.around[:, :REACH]
        )
        self.foreign *= self.facts["traits"] & (Trait.REPLY | Trait.NOTE) == 0


def gather(reader: Reader, query: Query, asker: Asker, sample: np.ndarray, breadth: int) -> Candidates | None:
    keywords = Keywords(reader, list(query.keywords))
    earlier = Keywords(reader, query.earlier_terms) if query.earlier_terms else None
    meaning = _meaning(reader, query, sample)
    breadth += min(len(asker.history), 100) // 2  # What the model still has will match well, and takes no place.

    def best(ids: np.ndarray, count: int) -> np.ndarray:
        facts = reader.facts(ids)
        order = varied(facts)
        empty = labels.has(facts[order], Label.ASKS_PAST | Label.DOES_NOT_KNOW)  # A search may still want a few.
        return ids[order[~empty | (empty.cumsum() <= 2)][:count]]

    def by_words(found: Keywords, count: int, among: np.ndarray | None = None) -> np.ndarray:
        promise = found.scores * (1 + 0.3 * query.names_speaker_of(found.facts)) - found.facts["length"] * 0.02
        promise += labels.chance(found.facts, Label.LASTING) + asker.wrote(found.facts) + np.arange(len(promise)) * 1e-6
        picks = np.arange(len(promise)) if among is None else np.flatnonzero(among)
        return best(found.ids[picks[np.argsort(-promise[picks])[: 20 * count]]], count)

    leaders = [by_words(keywords, breadth)]
    if meaning:
        leaders.append(best(meaning.nearest(reader, meaning.vectors[:2].sum(axis=0), 3 * breadth), 2 * breadth))
    if earlier:
        leaders.append(by_words(earlier, breadth // 2))
    if meaning and query.earlier_reading is not None:
        leaders.append(best(meaning.nearest(reader, meaning.vectors[2], 2 * breadth), breadth))
    for span in query.spans:
        dated = reader.between(span.start, span.stop + 2 * DAY, 1000)
        facts, said_at = reader.facts(dated), keywords.facts["at"]
        leaders.append(best(dated[np.argsort(-labels.chance(facts, Label.LASTING) - facts["length"] / 50)], breadth))
        leaders.append(by_words(keywords, breadth // 2, (said_at >= span.start) & (said_at < span.stop + 7 * DAY)))
    # An answer often shares no word with the question, but follows a message that does. So does a correction.
    beside = reader.neighbours(np.concatenate([each[: breadth // 4] for each in leaders]), REACH)[:, REACH - 2 :]
    # A change, a limit or a rule may be told in words that have nothing in common with the question.
    changes = reader.labelled(Label.CHANGE | Label.WITHDRAWAL, asker.codes, breadth // 2)
    # In a group, somebody else's allergy matters too.
    whose = [asker.codes, None] if asker.people and meaning else [asker.codes]
    standing = [reader.labelled(Label.CONSTRAINT | Label.INSTRUCTION, codes, breadth) for codes in whose]
    ids = distinct(np.concatenate([*leaders, beside.ravel(), changes, *standing]))
    if not len(ids := ids[ids >= 0]):
        return None

    around = reader.neighbours(ids, REACH)
    every = distinct(np.concatenate([[-1], around.ravel()]))
    read = np.maximum(every, every[1])  # Any passage stands in for the first, which is then blanked.
    known, vectors = reader.facts(read), reader.vectors(read) if meaning else np.zeros((len(read), 0))
    known[0] = vectors[0] = 0
    held, window = keywords.held(every), every.searchsorted(around)
    return Candidates(reader, query, asker, keywords, earlier, meaning, every, known, held, vectors, window)


def _meaning(reader: Reader, query: Query, sample: np.ndarray) -> Meaning | None:
    if query.reading is None:
        return None
    vectors = reader.vectors(sample)
    lengths = np.sqrt(np.vecdot(vectors, vectors))
    embedded = int(np.count_nonzero(lengths))
    # While most of the scope still waits to be embedded, keywords alone rank better.
    return Meaning(query, 1 / (lengths + 1e-6) @ vectors, embedded) if 2 * embedded >= len(sample) else None
