"""A turn's record, laid out for `inspector/turn.html`. It explains what was recorded and decides nothing anew."""

import re
from dataclasses import dataclass, field
from typing import Any

from django.template.defaultfilters import pluralize

from memoryconsole.pages.tags import TONES
from policies.gate import CHECKS, Reason
from recall.models import INJECTED, Lane, Observation, Outcome, Recalled, Turn
from recall.search.results import Cut
from recall.turn.record import Record

EXCERPT_CHARS = 400
HUES = 8  # As many as inspector.css has.
_SENTENCES = {
    Outcome.DEEP_HIT: "Deep recall found an answer in memory, and the model {got} it as hidden context.",
    Outcome.TRIGGER_HIT: "The message matched a trusted note’s trigger phrase, so the model {got} that note.",
    Outcome.NO_INTENT: "The message does not ask about the past, so no deep search was made.",
    Outcome.DEEP_OFF: "No trigger note matched, and deep recall is off for this chat.",
    Outcome.NONE: "Deep recall found no answer in what this chat may see.",
    Outcome.UNAVAILABLE: "Deep recall did not finish.",
    Outcome.COMMAND: "This was a command. The console answered it, and did not store it as a memory.",
}
_STAGE_NAMES = {"trigger": "Trigger notes", "intent": "Intent", "deep": "Deep recall"}
_MODES = {"escalate": "Escalate: only for questions about the past", "always": "Always", "off": "Off"}
_PATHS = {"trigger": "trigger notes", "advanced": "chat type", "remember": "remembering across private chats"}
_READ_BY_AGENT = (Lane.SEARCHED, Lane.FETCHED, Lane.LISTED)
_TAG_OR_ID = re.compile(r"(</?(?:active_memory_plugin|memory_pointers|memory_profile)>|#\d+)")


@dataclass
class Stage:
    """One row of the flow. `note` says what happened there, and is empty if the turn did not come by."""

    name: str
    note: str
    exits: list[Outcome]
    reached: bool = False  # Whether the lit path runs this far.


@dataclass
class Weighed:
    """A memory that was used or left out. `memory` is None once it has been erased."""

    memory: Observation | None
    text: str
    score: float
    label: str
    opened: bool = False
    copy_of: int | None = None
    overtaken_by: "Weighed | None" = None
    signals: list[dict[str, Any]] = field(default_factory=list)


def inspect(record: Record) -> dict[str, Any]:
    """The template's `inspector`, for a saved turn or a dry run."""
    turn, detail = record.turn, record.turn.detail
    return {
        "turn": turn,
        "tone": "info" if turn.outcome == Outcome.NONE and record.used else TONES.get(Outcome(turn.outcome), ""),
        "sentence": sentence(record),
        "flow": _flow(record),
        "checks": [
            (name, Reason(failure).label if failure else "")
            for name, failure in zip(CHECKS, detail.failures, strict=False)
        ],
        "paths": [_PATHS.get(path, path) for path in detail.paths],
        "context": context_parts(record.rendered, {each.observation_id for each in record.used if each.observation_id}),
        "chars": len(record.rendered),
        "steps": detail.steps,
        "timings": _timings(turn),
    } | _memories(record)


def sentence(record: Record) -> str:
    """What happened, and what the model got, in plain words."""
    turn = record.turn
    if turn.outcome == Outcome.SKIPPED:
        storing = turn.reason == Reason.ROLLOUT_HOLDOUT
        return f"{turn.get_reason_display()}, so nothing was {'recalled' if storing else 'recalled or stored'}."
    got = "would have got" if turn.shadow else "got"
    said = _SENTENCES[Outcome(turn.outcome)].format(got=got)
    if turn.outcome == Outcome.COMMAND:
        return said
    besides = []
    if count := turn.profile_lines:
        besides.append(f"{count} line{pluralize(count)} of this person’s profile")
    if count := turn.pointers:
        besides.append(f"{count} related memor{pluralize(count, 'y,ies')}")
    if turn.outcome in (Outcome.DEEP_HIT, Outcome.TRIGGER_HIT):
        return f"{said} It also {got} {' and '.join(besides)}." if besides else said
    return f"{said} The model {got} {' and '.join(besides) or 'no memory'}."


def context_parts(context: str, known: set[int]) -> list[tuple[str, str]]:
    """The hidden context in pieces that add up to its exact text. Each is a "tag", a known "id" or "text"."""
    parts = []
    for index, piece in enumerate(_TAG_OR_ID.split(context)):
        is_id = piece[1:] in map(str, known)
        parts.append(("text" if index % 2 == 0 else "tag" if piece[0] == "<" else "id" if is_id else "text", piece))
    return parts


def _flow(record: Record) -> list[Stage]:
    turn, detail = record.turn, record.turn.detail
    ran = turn.outcome not in (Outcome.SKIPPED, Outcome.COMMAND)
    notes = sum(each.lane == Lane.TRIGGER for each in record.recalled)
    matched = notes or turn.outcome == Outcome.TRIGGER_HIT
    deep_exits = [Outcome.DEEP_HIT, Outcome.NONE, Outcome.UNAVAILABLE]

    gate = f"All {len(CHECKS)} checks passed" if ran else turn.get_reason_display() or "Answered as a command"
    trigger = mode = intent = deep = ""
    if ran and "trigger" in detail.paths:
        trigger = "A trigger phrase matched" if matched else "No trigger phrase matched"
    if ran and (turn.outcome != Outcome.TRIGGER_HIT or detail.failure is not None):
        only_triggers = detail.paths == ["trigger"]
        mode = "This chat gets trigger notes only" if only_triggers else _MODES.get(detail.mode, "")
    if turn.intent is not None:
        intent = detail.intent or ("Asks about the past" if turn.intent else "Does not ask about the past")
    if turn.outcome in deep_exits or detail.failure is not None:
        found = "Found an answer" if turn.outcome == Outcome.DEEP_HIT else "Answered NONE"
        deep = detail.failure or found

    stages = [
        Stage("Gate", gate, [Outcome.COMMAND if turn.outcome == Outcome.COMMAND else Outcome.SKIPPED]),
        Stage("Trigger notes", trigger, [Outcome.TRIGGER_HIT]),
        Stage("Mode", mode, [Outcome.DEEP_OFF]),
        Stage("Intent", intent, [Outcome.NO_INTENT]),
        Stage("Deep recall", deep, deep_exits),
    ]
    for index, stage in enumerate(stages):
        stage.reached = any(later.note or turn.outcome in later.exits for later in stages[index:])
    return stages


def _memories(record: Record) -> dict[str, list[Weighed]]:
    """Every memory that had a part in the turn, by that part."""
    turn, detail = record.turn, record.turn.detail
    names = list(dict.fromkeys(name for each in detail.candidates for name in each.signals))
    signals = {each.id: _signals(each.signals, names) for each in detail.candidates}
    left_out = [each for each in detail.candidates if each.cut]
    later = {each.overtaken_by for each in left_out} | {each.overtaken_by for each in record.recalled}
    stored = Observation.objects.in_bulk({*detail.read_with, *(each.id for each in left_out), *filter(None, later)})
    given = {each.observation_id: each.words for each in record.recalled if each.lane in INJECTED}
    opened = {each.observation_id for each in record.recalled if each.lane == Lane.FETCHED} - {None}

    def as_it_stood(memory: Observation | None) -> str:
        return memory.text_at(turn.recorded_at)[:EXCERPT_CHARS] if memory else ""

    def mention(pk: int) -> Weighed:
        return Weighed(stored.get(pk), given.get(pk) or as_it_stood(stored.get(pk)), 0, "")

    def line(each: Recalled) -> Weighed:
        injected = each.lane in INJECTED
        return Weighed(
            each.observation,
            (each.words if injected else each.words[:EXCERPT_CHARS]) or as_it_stood(each.observation),
            each.score,
            Lane(each.lane).label,
            opened=injected and each.observation_id in opened,
            overtaken_by=mention(each.overtaken_by) if each.overtaken_by else None,
            signals=signals.get(each.observation_id or 0, []) if injected and each.lane != Lane.PROFILE else [],
        )

    read = {(each.observation_id, each.lane): each for each in record.recalled if each.lane in _READ_BY_AGENT}
    return {
        "read_with": [mention(pk) for pk in sorted(detail.read_with)],
        "profile": [line(each) for each in record.recalled if each.lane == Lane.PROFILE],
        "used": [line(each) for each in record.recalled if each.lane in INJECTED and each.lane != Lane.PROFILE],
        "read": [line(each) for each in read.values() if each.lane != Lane.FETCHED or each.observation_id not in given],
        "rejected": [
            Weighed(
                stored.get(each.id),
                as_it_stood(stored.get(each.id)),
                each.score,
                Cut(each.cut).label if each.cut in Cut.values else str(each.cut).replace("_", " ").capitalize(),
                copy_of=each.copy_of,
                overtaken_by=mention(each.overtaken_by) if each.overtaken_by else None,
                signals=signals[each.id],
            )
            for each in left_out
        ],
    }


def _signals(parts: dict[str, float], names: list[str]) -> list[dict[str, Any]]:
    """Each signal that had a say, largest first, with its share of all that spoke for the memory."""
    total = sum(part for part in parts.values() if part > 0)
    return [
        {"name": name, "part": part, "share": part / total if part > 0 else 0, "hue": names.index(name) % HUES}
        for name, part in sorted(parts.items(), key=lambda pair: -pair[1])
        if abs(part) >= 0.005
    ]


def _timings(turn: Turn) -> list[dict[str, Any]]:
    """The stages in the order in which they ran, as a waterfall in percent of the whole turn."""
    spans = {_STAGE_NAMES.get(stage, stage.capitalize()): ms for stage, ms in turn.detail.timings.items()}
    spans["Everything else"] = max(turn.ms - sum(spans.values()), 0)
    whole, start, rows = sum(spans.values()) or 1, 0.0, []
    for name, ms in spans.items():
        rows.append({"name": name, "ms": ms, "start": 100 * start / whole, "width": 100 * ms / whole})
        start += ms
    return rows
