"""Tells from each JSON value of a file which product wrote it, and hands it to that reader."""

from itertools import chain, islice
from pathlib import Path
from typing import Any

from recall.transfer.importers import (
    chatgpt,
    claude,
    engram,
    export_lines,
    lines,
    mem0,
    openai,
    streams,
    telegram,
    unread,
)
from recall.transfer.importers.openclaw_files import OpenClawFile
from recall.transfer.importers.records import Notice, Options, Problem, Records, Unreadable

_GIVE_UP_AFTER = 200
_OPENAI = "OpenAI-style messages"


class Documents:
    """`format` fills in once a value has shown it."""

    def __init__(self, path: Path, options: Options) -> None:
        self.path, self.options, self.format = path, options, ""
        self._openclaw = OpenClawFile(path, options)
        self._claude, self._mem0, self._openai = claude.Reader(options), mem0.Reader(options), openai.Reader(options)

    def records(self, values: Records) -> Records:
        """Raises Unreadable."""
        unknown: list[tuple[str, Problem]] = []  # Held back until something shows that the file is one of ours.
        for place, record in chain.from_iterable(self._value(*each) for each in values):
            if self.format:
                yield from ((where, self._reworded(problem)) for where, problem in unknown)
                unknown.clear()
                yield place, record
            elif len(unknown) < _GIVE_UP_AFTER:
                unknown.append((place, record))
            else:
                break
        if unknown and not self.format:
            place, problem = unknown[0]
            broken = not problem.cause.endswith(("is missing", "not a JSON object")) and len(unknown) == 1
            cause = f"{place}{place and ': '}{problem.cause}"
            raise Unreadable(cause if broken else f"{unread.UNKNOWN} ({cause})")
        yield from unknown
        yield from self._openclaw.end()
        yield from self._mem0.end()
        if not self.format:
            yield "", Notice(f"{self.path.name} holds no messages.")

    def _value(self, place: str, value: Any, depth: int = 0) -> Records:
        try:
            if isinstance(value, dict):
                yield from self._object(place, value, depth)
            elif streams.is_list(value) and depth < 3:
                yield from self._list(place, value, depth)
            else:
                raise ValueError(value.cause if isinstance(value, Problem) else "it is not a JSON object")
        except ValueError as error:
            self._openclaw.lose()
            yield place, self._reworded(Problem.of(error))

    def _list(self, place: str, items: Any, depth: int) -> Records:
        first = list(islice(rest := iter(items), 1))
        if isinstance(items, list) and first and _is_openai(first[0]):
            self.format = _OPENAI
            yield from self._openai.conversation(place, items, {})
        else:
            for number, item in enumerate(chain(first, rest), 1):
                yield from self._value(f"{place}{place and ', '}item {number}", item, depth + 1)

    def _object(self, place: str, value: dict[str, Any], depth: int) -> Records:
        """Raises ValueError."""
        options = self.options
        if lines.is_message(value):
            self.format = self.format or "JSON Lines"
            yield place, lines.read(value, options)
        elif isinstance(value.get("kind"), str) and value["kind"] in export_lines.KINDS:
            self.format = "Memory Console export"
            if line := export_lines.read(value):
                yield place, line
        elif chatgpt.is_conversation(value):
            self.format = "ChatGPT export"
            yield from chatgpt.read(place, value, options)
        elif claude.is_conversation(value):
            self.format = "Claude export"
            yield from self._claude.read(place, value)
        elif telegram.is_export(value):
            self.format = "Telegram Desktop export"
            yield from telegram.read(value, options)
        elif engram.is_export(value):
            self.format = "Engram export"
            yield from engram.read(value)
        elif mem0.is_memory(value):
            self.format = "Mem0 memories"
            yield from self._mem0.read(place, value)
        elif (listed := _list_in(value)) is not None:
            yield from self._value("", listed, depth + 1)
        elif found := self._openclaw.read(place, value):
            self.format, records = found
            yield from records
        else:
            yield from self._other(place, value)

    def _other(self, place: str, value: dict[str, Any]) -> Records:
        if not self.format:
            unread.check_object(value)
        if openai.is_conversation(value):
            self.format = _OPENAI
            yield from self._openai.conversation(place, value["messages"], value)
        elif self.format != "JSON Lines" and _is_openai(value):
            self.format = _OPENAI
            yield place, self._openai.message(value)
        else:
            yield place, lines.read(value, self.options)  # It says which field is missing.

    def _reworded(self, problem: Problem) -> Problem:
        """A record of no known format is read as one of our own lines, which this file may not be made of."""
        if problem.cause == "session_key is missing" and self.format not in ("", "JSON Lines"):
            return Problem(f"it lacks a field that the other records have ({self.format})")
        return problem


def _is_openai(value: Any) -> bool:
    return openai.is_message(value) and not lines.is_message(value)


def _list_in(value: dict[str, Any]) -> Any:
    """The records of an object that only wraps them."""
    names = ("results", "memories", "conversations")
    return next((value[name] for name in names if streams.is_list(value.get(name))), None)
