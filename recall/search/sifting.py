"""Reading the best hits side by side: which say the same, and which has overtaken another."""

from itertools import filterfalse, pairwise
from math import log

from recall.search.query import KIN
from recall.search.results import Cut, Hit
from recall.search.signals import Candidates
from recall.store.passages import Trait
from recall.text import lexicon, words

LEADERS = 5  # Among this many, a looser likeness is enough to put the later statement first.
OTHER = 0.45  # What is left of the score of a memory about someone else: too little to be injected.
_FILLER = (lexicon.STOP | {"ok", "okay", "oh", "yeah", "yes", "btw", "well", "hey", "hi"}) - lexicon.NEGATIONS
_ATTITUDES = frozenset(words.keywords(sorted(lexicon.LIKING | lexicon.COMMON | {"anymore", "actually", "longer"})))
_ANY_KIN = frozenset(words.keywords(sorted(lexicon.ANY_OF_THEM)))


class _Statement:
    def __init__(self, hit: Hit, found: Candidates, number: int) -> None:
        memory, fact = hit.observation, found.facts[number]
        said = set(words.split(f"{memory.title} {memory.content[fact['start'] : fact['stop']]}"))
        self.hit, self.when = hit, (memory.at if memory.is_message else memory.edited_at or memory.at, memory.pk)
        self.voice, self.kind = (memory.role, memory.person, memory.speaker), memory.is_message
        self.terms = set(words.terms(said - _FILLER))
        self.subject = self.terms - _ATTITUDES
        self.asked = self.subject & found.query.keywords.keys()
        self.details = {*filterfalse(str.isalpha, said), *(said & lexicon.NEGATIONS)}
        self.states = not int(fact["traits"]) & (Trait.ONLY_ASKS | Trait.SMALL_TALK | Trait.DOES_NOT_KNOW)
        self.vector = None if found.vectors is None else found.vectors[number]

    def repeats(self, other: "_Statement") -> bool:
        """One changed word can be the whole point, so a copy may only add or drop a few."""
        if not (self.terms <= other.terms or other.terms <= self.terms):
            return False
        fewer, more = sorted((self.terms, other.terms), key=len)
        if self.voice[0] == other.voice[0] and self.voice != other.voice:
            return False  # "I live in Oslo" from two people is two facts.
        return self.details == other.details and len(fewer) >= 0.75 * len(more)

    def overtakes(self, other: "_Statement", *, loosely: bool) -> bool:
        if not (self.states and other.states and self.voice == other.voice and self.when > other.when):
            return False
        if self.asked and self.asked < other.asked:
            return False  # The question tells them apart, as with "my sister's birthday" and "my brother's birthday".
        shared = len(self.subject & other.subject)
        if shared and self.asked >= other.asked and shared >= 0.5 * max(len(self.subject), len(other.subject)):
            return True
        # Two short, plain statements may name one subject in other words: "I live in Bonn", "I moved to Graz".
        if not loosely or max(len(self.terms), len(other.terms)) > 10 or self.kind != other.kind:
            return False
        alike = 0.0 if self.vector is None or other.vector is None else float(self.vector @ other.vector)
        overlap = len(self.terms & other.terms) / max(min(len(self.terms), len(other.terms)), 1)
        return alike >= 0.45 or (overlap >= 0.5 and bool(self.asked))


def sift(hits: list[Hit], numbers: list[int], found: Candidates, threshold: float) -> list[Hit]:
    """The hits in their final order, each with the reason, if any, not to inject it."""
    statements = [_Statement(hit, found, number) for hit, number in zip(hits[:20], numbers, strict=False)]
    if asked := {KIN[term] for term in found.query.keywords if term in KIN}:
        _put_others_last(statements, asked)
    if not (found.query.span or found.query.wording["earliest"]):  # Such a question may be after the older one.
        _put_later_first(statements)
    kept: list[_Statement] = []
    for each in statements:
        if each.hit.cut is None and (first := next(filter(each.repeats, kept), None)):
            each.hit.cut, each.hit.copy_of = Cut.NEAR_COPY, first.hit.observation.pk
        elif each.hit.cut is None:
            kept.append(each)
    hits = [each.hit for each in statements] + hits[len(statements) :]
    for hit in hits:
        if hit.cut is None and hit.score < threshold:
            hit.cut = Cut.LOW_SCORE
    return hits


def _put_others_last(statements: list[_Statement], asked: set[tuple[int, str]]) -> None:
    """To the embedding model, the dog's name is a good answer about the cat's, and a brother is much like a sister."""
    kinds = {kind for kind, _ in asked}
    for each in statements:
        told = {KIN[term] for term in each.terms & KIN.keys()}
        if told.isdisjoint(asked) and any(kind in kinds for kind, _ in told) and each.terms.isdisjoint(_ANY_KIN):
            each.hit.score *= OTHER
            each.hit.signals["Someone else"] = log(OTHER)
            each.states = False
    statements.sort(key=lambda each: -each.hit.score)


def _put_later_first(statements: list[_Statement]) -> None:
    """A later statement takes the place and the score of the one that it overtakes, which comes next."""
    for place in range(min(LEADERS, len(statements))):
        earlier = statements[place]
        later = [
            each
            for rank, each in enumerate(statements[place + 1 :], place + 1)
            if each.overtakes(earlier, loosely=rank < LEADERS)
        ]
        if later:
            latest = max(later, key=lambda each: each.when)
            statements.insert(place, statements.pop(statements.index(latest)))
            gain = sum(earlier.hit.signals.values()) - sum(latest.hit.signals.values())
            latest.hit.score = earlier.hit.score
            latest.hit.signals["Said later"] = max(gain, 0.01)
    # What was overtaken comes along, so that the model sees that something changed.
    for later_one, next_one in pairwise(statements[:LEADERS]):
        if later_one.overtakes(next_one, loosely=False):
            next_one.hit.score = max(next_one.hit.score, 0.95 * later_one.hit.score)
