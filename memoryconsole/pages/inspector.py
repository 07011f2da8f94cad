"""A turn's record, laid out for `inspector/turn.html`. It explains what was recorded and decides nothing anew."""

import re
from dataclasses import dataclass, field
from typing import Any

from django.template.defaultfilters import pluralize

from memoryconsole.pages.tags import TONES
from policies.gate import CHECKS, Reason
from recall.models import Lane, Observation, Outcome, Turn
from recall.search.results import Cut
from recall.turn.record import INJECTED, Record

EXCERPT_CHARS = 400
HUES = 8  # As many as inspector.css has.
_SENTENCES = {
    Outcome.DEEP_HIT: "Deep recall found an answer in memory, and the model {got} it as hidden context.",
    Outcome.TRIGGER_HIT: "The message matched a trusted note’s trigger phrase, so the model {got} that note.",
    Outcome.NO_INTENT: "The message does not ask about the past, so no deep search was made.",
    Outcome.DEEP_OFF: "No trigger note matched, and deep recall is off for this chat.",
    Outcome.NONE: "Deep recall found nothing relevant that this chat may see, so nothing was injected.",
    Outcome.UNAVAILABLE: "Deep recall did not finish, and the model {got} a note that says so.",
    Outcome.COMMAND: "This was a command. The console answered it, and stored no text.",
}
_STAGE_NAMES = {"trigger": "Trigger notes", "intent": "Intent", "deep": "Deep recall", "pointers": "Pointers"}
_MODES = {"escalate": "Escalate: only for questions about the past", "always": "Always", "off": "Off"}
_PATHS = {"trigger": "trigger notes", "advanced": "chat type", "remember": "remembering across private chats"}
_TAG_OR_ID = re.compile(r"(</?(?:active_memory_plugin|memory_pointers)>|#\d+)")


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
    signals: list[dict[str, Any]] = field(default_factory=list)


def inspect(record: Record) -> dict[str, Any]:
    """The template's `inspector`, for a saved turn or a dry run."""
    turn, detail = record.turn, record.turn.detail
    used, rejected = _memories(record)
    return {
        "turn": turn,
        "tone": TONES.get(Outcome(turn.outcome), ""),
        "sentence": sentence(record),
        "flow": _flow(record),
        "checks": [
            (name, Reason(failure).label if failure else "")
            for name, failure in zip(CHECKS, detail.get("failures", ()), strict=False)
        ],
        "paths": [_PATHS.get(path, path) for path in detail.get("paths", ())],
        "context": context_parts(record.rendered, {each.memory.pk for each in used if each.memory}),
        "used": used,
        "rejected": rejected,
        "steps": detail.get("steps", []),
        "timings": _timings(turn),
    }


def sentence(record: Record) -> str:
    """What happened and why, in plain words."""
    turn = record.turn
    if turn.outcome == Outcome.SKIPPED:
        storing = turn.reason == Reason.ROLLOUT_HOLDOUT
        return f"{turn.get_reason_display()}, so nothing was {'recalled' if storing else 'recalled or stored'}."
    given = "would have got" if turn.shadow else "got"
    said = _SENTENCES[Outcome(turn.outcome)].format(got=given)
    if pointers := sum(each.lane == Lane.POINTER for each in record.recalled):
        also = "It also" if "{got}" in _SENTENCES[Outcome(turn.outcome)] else "The model still"
        said += f" {also} {given} {pointers} pointer{pluralize(pointers)}."
    return said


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
    if ran and "trigger" in detail.get("paths", ()):
        trigger = "A trigger phrase matched" if matched else "No trigger phrase matched"
    if ran and (turn.outcome != Outcome.TRIGGER_HIT or "failure" in detail):
        only_triggers = list(detail.get("paths", ())) == ["trigger"]
        mode = "This chat gets trigger notes only" if only_triggers else _MODES.get(detail.get("mode", ""), "")
    if turn.intent is not None:
        intent = detail.get("intent") or ("Asks about the past" if turn.intent else "Does not ask about the past")
    if turn.outcome in deep_exits or "failure" in detail:
        found = "Found an answer" if turn.outcome == Outcome.DEEP_HIT else "Answered NONE"
        deep = detail.get("failure") or found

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


def _memories(record: Record) -> tuple[list[Weighed], list[Weighed]]:
    """Those that the context drew on or the model opened, and those that were weighed and left out."""
    candidates = record.turn.detail.get("candidates", [])
    names = list(dict.fromkeys(name for each in candidates for name in each["signals"]))
    signals = {each["id"]: _signals(each["signals"], names) for each in candidates}
    opened = {each.observation_id for each in record.recalled if each.lane == Lane.FETCHED} - {None}
    injected = {each.observation_id for each in record.recalled if each.lane in INJECTED}

    def as_it_stood(memory: Observation | None) -> str:
        return memory.text_at(record.turn.recorded_at)[:EXCERPT_CHARS] if memory else ""

    used = [
        Weighed(
            each.observation,
            each.words or as_it_stood(each.observation),
            each.score,
            Lane(each.lane).label,
            opened=each.lane in INJECTED and each.observation_id in opened,
            signals=signals.get(each.observation_id, []),
        )
        for each in record.recalled
        if each.lane in INJECTED or (each.lane == Lane.FETCHED and each.observation_id not in injected)
    ]
    left_out = [each for each in candidates if each.get("cut")]
    stored = Observation.objects.in_bulk([each["id"] for each in left_out])
    rejected = [
        Weighed(
            stored.get(each["id"]),
            as_it_stood(stored.get(each["id"])),
            each["score"],
            Cut(each["cut"]).label if each["cut"] in Cut.values else each["cut"],
            copy_of=each.get("copy_of"),
            signals=signals[each["id"]],
        )
        for each in left_out
    ]
    return used, rejected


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
    timed = turn.detail.get("timings", {})
    spans = {name: timed[stage] for stage, name in _STAGE_NAMES.items() if stage in timed}
    spans["Everything else"] = max(turn.ms - sum(spans.values()), 0)
    whole, start, rows = sum(spans.values()) or 1, 0.0, []
    for name, ms in spans.items():
        rows.append({"name": name, "ms": ms, "start": 100 * start / whole, "width": 100 * ms / whole})
        start += ms
    return rows
