"""Spending a turn's room on what its lanes found."""

from collections.abc import Collection
from dataclasses import replace

from recall.models import Lane, Outcome
from recall.search.results import Cut, Hit
from recall.text import sentences
from recall.turn import context, profile
from recall.turn.lanes import triggers
from recall.turn.lanes.findings import Deep
from recall.turn.lines import Line
from recall.turn.trace import Trace

STRONG = 4  # So many pointers go before the lines that the profile had no room for.
OVERFLOW, SURE = 3, 0.8  # The most such lines, and how certain each must be.
WEAK, SPARED = 0.2, 0.15  # Later pointers that score under this leave such a share of the room unused.
_NOTICES = {Outcome.NO_INTENT: context.NO_INTENT_NOTE, Outcome.UNAVAILABLE: context.UNAVAILABLE_NOTE}


class _Room:
    def __init__(self, trace: Trace, in_view: str) -> None:
        self.policy, self.history, self.in_view = trace.caller.policy, trace.history, in_view
        self.left = self.policy.max_context_chars
        self.lines: list[Line] = []
        self.drawn: set[int] = set()  # The memories that count towards `max_memories`.
        self.seen = set(trace.history)  # Those that the model has, one way or another.

    def add(self, line: Line, *, most: int | None = None) -> int:
        """Take a line if it is new and fits, and say what it cost."""
        if memory := line.memory:
            if line.lane != Lane.TRIGGER and (memory.pk in self.history or self._has(line)):
                self.seen.add(memory.pk)
                return 0
            full = line.lane != Lane.PROFILE and len(self.drawn | {memory.pk}) > self.policy.max_memories
            if full or (line.overtaken_by and line.overtaken_by not in self.seen):  # Never the old fact alone.
                return 0
        if (cost := context.cost(line, self.lines)) > (self.left if most is None else min(self.left, most)):
            return 0
        self.lines.append(line)
        self.left -= cost
        if memory:
            self.seen.add(memory.pk)
            self.drawn |= set() if line.lane == Lane.PROFILE else {memory.pk}
        return cost

    def add_shortened(self, line: Line, most: int) -> None:
        """For what must not be left out merely because it is long."""
        width = min(self.left, most) - context.cost(replace(line, text=""), self.lines)
        if width > 20:
            self.add(
                replace(line, text=sentences.opening(line.text, width - 4 * sum(map(line.text[:width].count, "<>&"))))
            )

    def in_view_has(self, text: str) -> bool:
        return len(text) > 10 and text in self.in_view

    def _has(self, line: Line) -> bool:
        if self.in_view_has(line.text):
            return True
        return any(line.text in each.text and each.memory and each.memory == line.memory for each in self.lines)


def lines(trace: Trace, standing: list[Line], in_view: str) -> list[Line]:
    """In order of need, while `max_context_chars` and `max_memories` allow."""
    room, policy, deep = _Room(trace, in_view), trace.caller.policy, trace.deep or Deep()
    for line in trace.lines:
        room.add(line)
    for hit in trace.notes:
        room.add_shortened(
            Line.of(Lane.TRIGGER, hit), min(triggers.MAX_CHARS, policy.max_context_chars * 2 // 3) // len(trace.notes)
        )
    if deep.summary and deep.sources:
        room.add_shortened(Line(Lane.SUMMARY, deep.summary), room.left // 2)
    for hit in deep.sources[:1]:
        room.add_shortened(Line.of(Lane.DEEP, hit), room.left)
    left = profile.MAX_CHARS
    for line in (each for each in standing if each.lane == Lane.PROFILE):
        left -= room.add(line, most=left)
    if policy.outcome_notes and trace.outcome in _NOTICES:
        room.add(Line(Lane.NOTICE, _NOTICES[trace.outcome]))
    for hit in deep.sources[1:]:
        room.add(Line.of(Lane.DEEP, hit))
    if policy.pointers and trace.ranking and not deep.declined:
        for hit in trace.ranking.worthy:
            hit.cut = Cut.IN_HISTORY if room.in_view_has(hit.snippet) else None
        pointers = [Line.of(Lane.POINTER, hit) for hit in trace.ranking.worthy if hit.observation.pk not in room.drawn]
        # What the profile had no room for matters more than the weaker hits, unless the turn keeps quiet.
        overflow = [
            replace(line, lane=Lane.POINTER) for line in standing if line not in room.lines and line.score >= SURE
        ]
        pointers[STRONG:STRONG] = overflow[:OVERFLOW] if pointers else []
        for line in pointers[: not room.drawn]:
            room.add_shortened(_beyond_the_profile(line, room.lines), room.left)
        for place, line in enumerate(pointers):
            if line.memory and line.memory.pk not in room.drawn:
                spared = int(SPARED * policy.max_context_chars) * (place >= STRONG + OVERFLOW and line.score < WEAK)
                room.add(_beyond_the_profile(line, room.lines), most=room.left - spared)
    return _in_order(room.lines, trace.ranking.hits if trace.ranking else [])


def _beyond_the_profile(line: Line, others: list[Line]) -> Line:
    """A pointer without the sentence at either end that the profile already gives."""
    for given in (
        each.text
        for each in others
        if each.lane == Lane.PROFILE and each.memory == line.memory and each.text != line.text
    ):
        rest = line.text.removeprefix(given).lstrip()
        line = replace(
            line, text=rest.removesuffix(given).rstrip() or given, start=line.start + len(line.text) - len(rest)
        )
    return line


def _in_order(lines: list[Line], hits: list[Hit]) -> list[Line]:
    """The best answers lead, each after whatever may have changed it. All else runs from the newest to the oldest."""
    doubts = {hit.observation.pk: hit.doubts for hit in hits}
    found = [line for line in lines if line.memory and line.lane in (Lane.DEEP, Lane.POINTER)]
    leading: dict[int, Line] = {}

    def lead(line: Line, lane: str, later: Collection[int | None]) -> None:
        assert line.memory
        for each in _newest_first([each for each in found if each.memory and each.memory.pk in later]):
            lead(each, lane, [each.overtaken_by])
        leading.setdefault(line.memory.pk, replace(line, lane=Lane(lane)))

    for line in [each for each in found if each.lane == Lane.DEEP] or found[:1]:
        lead(line, line.lane, doubts.get(line.memory.pk, ()) if line.memory else ())
    rest = [line for line in found if line.memory and line.memory.pk not in leading]
    standing = [line for line in lines if line.lane == Lane.PROFILE]
    others = [line for line in lines if line.lane not in (Lane.DEEP, Lane.POINTER, Lane.PROFILE)]
    return [*others, *leading.values(), *_newest_first(rest), *_newest_first(standing)]


def _newest_first(lines: list[Line]) -> list[Line]:
    return sorted(
        lines, key=lambda line: (line.memory.at, line.memory.pk, -line.start) if line.memory else (), reverse=True
    )
