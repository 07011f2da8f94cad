"""Reading the best candidates side by side: which say nothing or the same, and which goes first."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import filterfalse

import numpy as np

from recall.models import Observation
from recall.search import changes, labels
from recall.search.candidates import REACH, Candidates
from recall.search.labels import Label
from recall.search.results import Cut
from recall.store.passages import Trait
from recall.text import lexicon, words

LEADERS = 3  # So many hits are shown with all that fits of their message.
SHUFFLED = 10  # Among so many hits, a likely change is put before what it changes.
WORTH, PLACE = 0.06, 6  # From this chance on, a change to a best answer scores as the hit in that place does.
DOUBTS = 3  # The most later memories that are put before one for perhaps changing it.
LONG, SHORT = 400, 260  # The most characters of one of those, and of a further hit.
CLOSE = 0.45  # A sentence beside a further hit comes along if it scores this share of it, or is a statement.
DEMOTION = 5.0


@dataclass(eq=False)
class Choice:
    """A memory's best candidate."""

    number: int
    memory: Observation
    fact: np.void
    score: float
    cut: Cut | None = None
    copy_of: int | None = None
    overtaken_by: int | None = None
    doubts: list[int] = field(default_factory=list)
    follows: list[int] = field(default_factory=list)

    @property
    def text(self) -> str:
        return self.memory.content[self.fact["start"] : self.fact["stop"]]


def cuts(found: Candidates) -> list[Cut | None]:
    """Why each candidate could never be injected."""
    facts, after = found.facts, found.around[:, REACH + 1 :]
    person = after["traits"] & Trait.REPLY == 0
    answer = after[np.arange(len(after)), person.argmax(axis=1)]
    # A reply such as "444" means nothing without its question.
    bare_answer = ~person[:, 0] & (after["length"][:, 0] < 3) & ~labels.has(after[:, 0], Label.DOES_NOT_KNOW)
    reasons = {
        Cut.IN_HISTORY: found.in_history,
        Cut.REMOVED: facts["traits"] & Trait.REMOVED > 0,
        Cut.FOREIGN: (found.foreign > 0.65) & ~_asked_for(found),
        Cut.SMALL_TALK: labels.has(facts, Label.SMALL_TALK),
        Cut.NO_ANSWER: labels.has(facts, Label.DOES_NOT_KNOW),
        Cut.SAME_QUESTION: labels.has(facts, Label.ASKS_PAST) | _asks_the_same(found) & ~bare_answer,
        Cut.DISPUTED: (facts["traits"] & Trait.REPLY > 0)
        & (facts["speaker"] == 0)
        & labels.has(answer, Label.CORRECTION),
    }
    table, names = np.array([*reasons.values(), np.ones(len(facts), bool)]), [*reasons, None]
    return [names[place] for place in table.argmax(axis=0).tolist()]


def demotions(found: Candidates, cuts: Sequence[Cut | None] = ()) -> np.ndarray:
    """What says nothing matches a question all too well, and so does another person's "I". Neither is the answer."""
    facts = found.facts
    idle = found.in_history | labels.has(facts, Label.SMALL_TALK | Label.DOES_NOT_KNOW | Label.ASKS_PAST)
    idle[[number for number, cut in enumerate(cuts) if cut is Cut.SAME_QUESTION]] = True
    if found.query.about_self and found.asker.people:
        idle |= labels.has(facts, labels.LASTING_KINDS & ~Label.FACT) & ~found.asker.wrote(facts)
    return DEMOTION * idle


def _asked_for(found: Candidates) -> np.ndarray:
    """Which lie in a message that holds much of what the question names.

    Somebody else's "I live in" is no answer to "Where do I live?", so a question about oneself needs two of its words,
    or one of the words that lead into it.
    """
    held = (found.held[found.window.T] * found.same.T[..., None]).max(axis=0)
    enough = held @ found.keywords.share > (0.25 if found.query.wants.past > 0.5 else 0.5)
    if not found.query.about_self:
        return enough
    own = found.same & (labels.chance(found.around, Label.FOREIGN) < 0.5)
    own[:, REACH] = found.foreign < 0.5
    leads_in = (found.held[found.window.T] * own.T[..., None]).any(axis=(0, 2))
    return enough & (leads_in | (held.sum(axis=1) >= 2))


def _asks_the_same(found: Candidates) -> np.ndarray:
    asked = set(words.terms(words.split(found.query.text)))
    same = np.array([len(terms) == len(asked) and asked.issuperset(terms) for terms in found.terms])
    return (
        same
        & (labels.chance(found.facts, Label.LASTING) < 0.5)
        & (found.facts["traits"] & (Trait.REPLY | Trait.NOTE) == 0)
    )


def cut_copies(choices: list[Choice]) -> None:
    """Of messages that say the same, the latest stays, with the best one's score."""
    kept: dict[tuple[str, ...], Choice] = {}
    for choice in choices:
        if choice.cut:
            continue
        # "I live in Oslo" from two people is two facts. Order is meaning, and one word can be the whole point.
        memory = choice.memory
        said = filterfalse(lexicon.FILLERS.__contains__, words.split(f"{memory.title} {choice.text}"))
        if (first := kept.setdefault((memory.person, memory.speaker, memory.role, *said), choice)) is choice:
            continue
        if (memory.at, memory.pk) > (first.memory.at, first.memory.pk):
            first.number, choice.number = choice.number, first.number
            first.memory, choice.memory = choice.memory, first.memory
            first.fact, choice.fact = choice.fact, first.fact
        choice.cut, choice.copy_of = Cut.NEAR_COPY, first.memory.pk


def cut_echoes(found: Candidates, choices: list[Choice]) -> None:
    """A reply that only repeats a person takes no place. One that adds something follows its source."""
    sources = [each for each in choices if not each.fact["traits"] & Trait.REPLY and each.cut in (None, Cut.IN_HISTORY)]
    sources = [each for each in sources if labels.chance(each.fact, Label.LASTING) > 0.4]
    for reply in choices:
        if reply.cut or not reply.fact["traits"] & Trait.REPLY or reply.fact["speaker"]:
            continue
        told = set(found.terms[reply.number]) - found.query.keywords.keys()
        for source in sources:
            if (source.memory.at, source.memory.pk) < (reply.memory.at, reply.memory.pk) and (
                shared := told.intersection(found.terms[source.number])
            ):
                reply.follows.append(source.memory.pk)
                if 2 * len(shared) >= len(told):
                    reply.cut, reply.copy_of = Cut.ECHO, source.memory.pk
                    source.score = max(source.score, reply.score)


def gets_a_place(chance: float, place: int, likelier: int) -> bool:
    """Whether a possible change is shown with the hit in this place, which has so many likelier ones."""
    return likelier < 2 if place < 2 else place < PLACE and not likelier and chance >= WORTH


def order(choices: list[Choice], overtaking: dict[tuple[int, int], float], threshold: float) -> list[Choice]:
    """Best first, but the later before the earlier and a person before their echo. `overtaking` goes by memory ids."""
    choices = sorted(choices, key=lambda each: -each.score)
    by_id = {each.memory.pk: each for each in choices}
    leaders = [each for each in choices if not each.cut][:SHUFFLED]
    later: dict[Choice, tuple[Choice, float]] = {}
    for (old_id, new_id), chance in sorted(overtaking.items(), key=lambda pair: -pair[1]):
        old, new = by_id.get(old_id), by_id.get(new_id)
        if old and new and not old.cut and new.cut in (None, Cut.IN_HISTORY):
            # Changing the order of two leaders costs little. A further memory takes a place, so it needs more proof.
            if (
                chance >= (changes.LIKELY if new in leaders or old in leaders[:2] else changes.SURE)
                and old not in later
            ):
                later[old] = new, chance
            if old in leaders and gets_a_place(chance, leaders.index(old), len(old.doubts)):
                worth = max(leaders[:PLACE][-1].score, threshold) if chance >= WORTH else leaders[-1].score
                new.score = max(new.score, worth * 1.01)
            old.doubts += [new_id] * (len(old.doubts) < DOUBTS)
    placed: dict[Choice, None] = {}

    def place(choice: Choice) -> None:
        if choice in placed:
            return
        if choice in later:
            new, chance = later[choice]
            new.score = max(new.score, choice.score)
            place(new)
            if chance >= changes.SURE:
                choice.overtaken_by = new.memory.pk
        for source in (by_id[pk] for pk in ([] if choice.cut else choice.follows)):
            if source in leaders:
                source.score = max(source.score, choice.score)
                place(source)
                choice.cut = Cut.OVERTAKEN if source.overtaken_by else choice.cut
        placed[choice] = None

    for choice in choices:
        place(choice)
    return list(placed)


def snippets(found: Candidates, choices: list[Choice], scores: np.ndarray) -> list[str]:
    """Each one's sentence, with those beside it that are worth their room."""
    numbers, by_place = [each.number for each in choices], np.zeros(len(found.ids))
    by_place[found.own] = scores
    around, foreign = found.around[numbers], labels.chance(found.around[numbers], Label.FOREIGN)
    # A line runs up to the first sentence that it must not hold.
    barred = ~found.same[numbers] | (around["traits"] & Trait.REMOVED > 0)
    # Words such as "Is this a scam?" say nothing without what was pasted after them.
    leads_in = _asked_for(found)[numbers] & (labels.chance(around[:, REACH], Label.LASTING) < 0.3)
    barred |= (foreign > np.maximum(foreign[:, REACH, None], 0.6)) & ~leads_in[:, None]
    barred[:, REACH:], barred[:, REACH::-1] = barred[:, REACH:].cumsum(axis=1), barred[:, REACH::-1].cumsum(axis=1)
    worth = by_place[found.window[numbers]] / scores[numbers, None] + labels.chance(around, Label.LASTING) * 0.8
    texts, usable = [], 0
    for choice, row, spans in zip(
        choices, np.where(barred, -1, worth).tolist(), around[["start", "stop"]].tolist(), strict=True
    ):
        least, most = (0, LONG) if usable < LEADERS else (CLOSE, SHORT)
        start, stop = spans[REACH]
        for value, (before, after) in sorted(zip(row, spans, strict=True), reverse=True):
            if value >= least and max(stop, after) - min(start, before) <= most:
                start, stop = min(start, before), max(stop, after)
        texts.append(choice.memory.content[start:stop] or choice.memory.title)
        usable += choice.cut is None
    return texts
