"""What is known of a person, in their own words, and the part of it that goes into every turn."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Literal

from django.db.models import TextChoices

from recall.models import Lane, Observation
from recall.search import rewind
from recall.search import statements as lasting
from recall.search.backends import Reader, backend
from recall.search.labels import LASTING_KINDS, STANDING, Label
from recall.search.query import Asker
from recall.search.results import Ranking
from recall.search.statements import Said
from recall.store import capture
from recall.store.caller import Caller
from recall.store.passages import sentence_key
from recall.store.past import NOW, Past
from recall.store.scope import Scope
from recall.text import sentences
from recall.turn.lines import Line

MAX_CHARS = 700  # With its wrapper.
NEEDED, BEARS = 0.7, 1.2  # A line whose label is unsure comes only when it bears on the message.
LENGTH = 0.001  # What each of its characters costs a line in the order.
USUAL = 3  # About so many of a turn's hits are in its profile anyway.
MOST_STANDING, MOST = 200, 500  # The newest so many statements are read for a turn, and for a list of them all.
MOST_LIMITS = 40  # And so many limits of a group's members.


class Kind(TextChoices):
    INSTRUCTION = "instruction", "How to answer"
    CONSTRAINT = "constraint", "Health, diet and access"
    IDENTITY = "identity", "Who they are"
    FACT = "fact", "Other facts"


_FLAGS = {
    Kind.CONSTRAINT: Label.CONSTRAINT,
    Kind.INSTRUCTION: Label.INSTRUCTION,
    Kind.IDENTITY: Label.NAME | Label.IDENTITY,
}


@dataclass
class Statement:
    """A span of a stored memory that will still matter later."""

    memory: Observation
    start: int
    text: str
    kind: Kind
    standing: bool  # Whether it goes into every turn.
    pinned: bool = False
    replaced: list["Statement"] = field(default_factory=list)  # What it overtook, newest first.


def people(caller: Caller) -> Collection[str] | None:
    """Whose words count as the asker's own. None stands for all in scope, where an agent has one owner."""
    if not caller.chat.private:
        return [caller.person] if caller.person else []
    linked = [pool.partition("/")[2] for pool in caller.reach.pools]
    return None if caller.reach.all_private and not caller.person else {caller.person, *linked, ""}


def statements(scope: Scope, people: Collection[str] | None) -> list[Statement]:
    """The current statements in a scope of a person, given all their identities, newest first."""
    said = lasting.of(backend().read(scope), Asker(people), LASTING_KINDS, MOST)
    found = _loaded(scope, NOW, said, range(len(said)))
    for place in sorted(found, reverse=True):
        if (later := said[place].overtaken_by) in found:
            found[later].replaced[:0] = [found[place], *found[place].replaced]
    # A bare withdrawal says nothing by itself, and is listed only for what it ended.
    told = {
        place: each
        for place, each in found.items()
        if said[place].label & ~Label.WITHDRAWAL & LASTING_KINDS or each.pinned or each.replaced
    }
    return [each for place, each in told.items() if said[place].overtaken_by is None]


def lines(scope: Scope, reader: Reader, asker: Asker, ranking: Ranking, past: Past) -> list[Line]:
    """What must hold in every reply, the most needed first. The budget takes as many as fit."""
    said = lasting.of(reader, asker, STANDING, MOST_STANDING)
    need = {}
    for place, each in enumerate(said):
        if each.overtaken_by is None and (always := _need(each)):
            bearing = ranking.bearing.get((each.observation, each.start), 0)
            if always >= NEEDED or bearing >= BEARS:
                need[place] = always + bearing - LENGTH * (each.stop - each.start)
    # A rule that is said again in passing must not take a sure line's place and then stay out itself.
    for each in said:
        if (later := each.overtaken_by) is not None and _holds(said[later]) and _need(each) >= NEEDED:
            need.setdefault(later, NEEDED)
    # Where a later sentence may have withdrawn a line, the model gets both, and the later one first.
    for place, each in enumerate(said):
        if each.doubts and (doubted := [need[old] for old in each.doubts if old in need]):
            need[place] = max(doubted) + 0.01
    chosen = sorted(need, key=need.__getitem__, reverse=True)
    sizes = accumulate(min(said[place].stop - said[place].start, MAX_CHARS // 2) + 25 for place in chosen)
    chosen = chosen[: sum(size < 1.75 * MAX_CHARS for size in sizes)]
    return [
        Line(
            Lane.PROFILE,
            sentences.opening(each.text, MAX_CHARS // 2),
            each.memory,
            each.start,
            min(_need(said[place]), 1),
        )
        for place, each in _loaded(scope, past, said, chosen).items()
    ]


def limits_of_others(scope: Scope, reader: Reader, asker: Asker, ranking: Ranking, past: Past) -> list[Line]:
    """Pointers for a group, where a plan must suit everybody. Those that bear most on the message come first."""
    said = lasting.of(reader, Asker(None), Label.CONSTRAINT, MOST_LIMITS)
    doubted = {old for each in said for old in each.doubts}
    bearing = {
        place: ranking.bearing.get((each.observation, each.start), 0)
        for place, each in enumerate(said)
        if _holds(each) and each.label & Label.CONSTRAINT and place not in doubted
    }
    chosen = sorted(bearing, key=bearing.__getitem__, reverse=True)[: MOST_LIMITS // 4]
    return [
        Line(Lane.POINTER, each.text, each.memory, each.start, said[place].certainty)
        for place, each in _loaded(scope, past, said, chosen).items()
        if each.memory.person not in (asker.people or ())
    ]


def _holds(said: Said) -> bool:
    return bool(said.label & STANDING) and not said.label & Label.WITHDRAWAL and said.overtaken_by is None


def _need(said: Said) -> float:
    """How much a statement belongs in a turn, whatever is asked. From `NEEDED` on, it is in every one."""
    if said.pinned or not said.label & STANDING:
        return 9.0 * said.pinned
    return said.certainty + 0.25 * bool(said.label & (Label.CONSTRAINT | Label.NAME))


def _loaded(scope: Scope, past: Past, said: list[Said], places: Sequence[int]) -> dict[int, Statement]:
    memories = rewind.load(scope, past, (said[place].observation for place in places))
    found, whole = {}, set()
    for place in places:
        each = said[place]
        if not (memory := memories.get(each.observation)) or memory.pk in whole:
            continue
        start, text = each.start, memory.content[each.start : each.stop]
        if memory.pinned and not memory.labels:  # A pinned note is one line, however many sentences it has.
            start, text = 0, memory.content
            whole.add(memory.pk)
        kind = next((kind for kind, flags in _FLAGS.items() if each.label & flags), Kind.FACT)
        found[place] = Statement(memory, start, text, kind, _need(each) >= NEEDED, each.pinned)
    return found


def relabel(memory: Observation, sentence: str, label: Literal["pinned", "removed"] | None) -> None:
    """An operator's word on one sentence. It goes by the words, so it outlasts edits around them and a new index."""
    labels = (memory.labels or {}) | {sentence_key(sentence[a:b]): label for a, b in sentences.spans(sentence)}
    labels[sentence_key(sentence)] = label
    capture.revise(memory, labels={key: value for key, value in labels.items() if value} or None)
