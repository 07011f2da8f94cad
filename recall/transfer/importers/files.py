"""Tells a file's format from its content, and reads it."""

import base64
import io
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from recall.transfer.importers import agent_database, engram, lines, notes, restore, values
from recall.transfer.importers.entries import digest
from recall.transfer.importers.openclaw import Transcript
from recall.transfer.importers.records import Notice, Options, Problem, Records, Unreadable

_JSON = re.compile(r'\s*(?:\{|\[\s*[{\]])|(?:(?!```)[^\n]*\n){1,5}\{[^\n]*"(?:session_key|type|kind|sessionKey)"')
_JSON_FIRST = re.compile(r'[\s[]*\{\s*"')
_HTML = re.compile(r"\s*(?:<!--.{0,500}?-->\s*)?<(?:!doctype|html|head|script)", re.IGNORECASE | re.DOTALL)
_MARKDOWN = re.compile(r"(?m)^ {0,3}(?:#{1,6}|[-*+•])\s")
_SESSION_DATA = re.compile(r"""<script[^<>]{0,200}\bid=["']?session-data\b[^<>]{0,200}>([^<]*)""", re.IGNORECASE)
_UNKNOWN = (
    "it is in no format that can be imported: JSON Lines of messages, an export of Memory Console or Engram, "
    "an OpenClaw database, transcript or session export, or notes in Markdown"
)
_WORKSPACE = ("MEMORY.md", "USER.md", "memory/*.md")
_GIVE_UP_AFTER = 200


def expanded(paths: Iterable[Path]) -> Iterator[Path]:
    """A folder stands for what can be imported from it. A database's side files are read with the database."""
    for path in paths:
        if path.is_dir():
            groups = (["events.jsonl"], _WORKSPACE, ["openclaw-agent.sqlite", "agent/openclaw-agent.sqlite"])
            for patterns in (*groups, ["*.jsonl", "????-??-??*.md"], []):
                if found := [file for pattern in patterns for file in sorted(path.glob(pattern))]:
                    break
            yield from found or [path]
        elif not (path.name.endswith(("-wal", "-shm")) and path.with_name(path.name[:-4]).exists()):
            yield path


class Source:
    """One file. `format` and `done`, the share of it that is read, fill in as its records are taken."""

    def __init__(self, path: Path, options: Options) -> None:
        self.path, self.options, self.format = path, options, ""
        self.digest = ""  # Of its beginning, which tells it from another person's file.
        self.size = path.stat().st_size if path.is_file() else 0
        self._share = 0.0
        self._transcript: Transcript | None = None
        self._file: BinaryIO | None = None

    @property
    def done(self) -> float:
        if self._file and self._file.closed:
            return 1
        if self._file and self._file.seekable():
            return self._file.tell() / (self.path.stat().st_size or 1)
        return self._share

    def records(self) -> Records:
        """Raises Unreadable."""
        try:
            with io.BufferedReader(io.FileIO(self.path), 2**16) as file:
                start = file.peek()
                self.digest = digest(start)
                if start.startswith(b"SQLite format 3\0"):
                    self.format = "OpenClaw agent database"
                    yield from agent_database.read(self.path, self.options, lambda n: setattr(self, "_share", n))
                elif start.startswith((b"PK\x03\x04", b"\x1f\x8b", b"\x28\xb5\x2f\xfd")):
                    raise Unreadable("it is compressed, or an office document; unpack it or save it as JSON Lines")
                else:
                    self._file, encoding = file, json.detect_encoding(start)
                    text = io.TextIOWrapper(file, encoding, errors="surrogateescape")
                    yield from self._text(text, re.sub("\r\n?", "\n", start.decode(encoding, "ignore")))
        except IsADirectoryError:
            raise Unreadable("this folder holds no workspace notes, bundle, transcripts or agent database") from None
        except OSError as error:
            raise Unreadable((error.strerror or "it cannot be read").lower()) from None
        except UnicodeError:
            raise Unreadable(values.NOT_UTF8) from None

    def _text(self, text: io.TextIOWrapper, head: str) -> Records:
        name = self.path.name
        markdown = name.lower().endswith((".md", ".markdown"))
        if not head.strip() and len(head) < 1000:
            yield "", Notice(f"{name} is empty.")
        elif _JSON_FIRST.match(head) if markdown else _JSON.match(head := values.from_first_value(head)):
            yield from self._values(values.read(text, head))
        elif _HTML.match(head):
            yield from self._values(_embedded(values.whole(text)))
        elif "\0" not in head and (markdown or _MARKDOWN.search(head)):
            content = values.whole(text, notes.MAX_SIZE)
            self.format = "Daily notes" if notes.day_of(name, content) else "Markdown notes"
            yield from notes.read(name, content)
        else:
            raise Unreadable(_UNKNOWN)

    def _values(self, found: Records) -> Records:
        unknown: list[tuple[str, Problem]] = []  # Held back until something shows that the file is one of ours.
        for place, value in found:
            try:
                if type(value) is not dict:
                    raise ValueError(value.cause if isinstance(value, Problem) else "it is not a JSON object")
                if lines.is_message(value):
                    self.format = self.format or "JSON Lines"
                    yield place, lines.read(value, self.options)
                else:
                    yield from self._other(place, value)
            except ValueError as error:
                if self._transcript:
                    self._transcript.lose()
                unknown.append((place, Problem.of(error)))
            if unknown and self.format:
                yield from unknown
                unknown = []
            elif len(unknown) > _GIVE_UP_AFTER:
                break
        if unknown:
            raise Unreadable(f"{_UNKNOWN} ({unknown[0][0]}: {unknown[0][1].cause})")
        yield from self._begin(None)

    def _other(self, place: str, value: dict[str, Any]) -> Records:
        """Raises ValueError."""
        kind, options = value.get("type"), self.options
        if isinstance(value.get("kind"), str) and value["kind"] in restore.KINDS:
            self.format = "Memory Console export"
            if line := restore.read(value):
                yield place, line
        elif "traceSchema" in value:
            self.format = "OpenClaw trajectory bundle"
            yield from self._trajectory(place, value)
        elif kind == "session" and "id" in value:
            self.format = "OpenClaw transcript"
            yield from self._begin(Transcript(options, value["id"], self._key_of(value["id"])))
        elif "parentId" in value or (kind == "message" and "message" in value):
            if not self._transcript:
                self.format = "OpenClaw transcript"
                self._transcript = Transcript(options, self.path.stem, self._key_of(self.path.stem))
            yield from self._transcript.entry(place, value)
        elif isinstance(value.get("entries"), list) and isinstance(value.get("header"), dict):
            self.format, session_id = "OpenClaw session export", value["header"].get("id")
            transcript = Transcript(options, session_id, value.get("sessionKey") or self._key_of(session_id))
            yield from self._begin(transcript)
            for number, entry in enumerate(value["entries"], 1):
                yield from transcript.entry(f"entry {number}", entry)
        elif isinstance(value.get("messages"), list) and "sessionKey" in value:
            self.format = "OpenClaw chat history"
            transcript = Transcript(options, value.get("sessionId"), value["sessionKey"])
            yield from self._begin(transcript)
            for number, message in enumerate(value["messages"], 1):
                yield from transcript.message(f"message {number}", message)
            if value.get("hasMore"):
                yield "", Notice(f"{self.path.name} holds only part of its chat. The agent database has all of it.")
        elif engram.is_export(value):
            self.format = "Engram export"
            yield from engram.read(value)
        elif _listed_sessions(value):
            self.format = "OpenClaw session list"
            yield "", Notice(f"{self.path.name} holds no messages. It names the sessions of the transcripts beside it.")
        else:
            message = lines.read(value, options)
            self.format = self.format or "JSON Lines"
            yield place, message

    def _trajectory(self, place: str, event: dict[str, Any]) -> Records:
        if "type" not in event:
            yield "", Notice(f"{self.path.name} holds no messages. They are in the bundle's events.jsonl.")
        elif event["type"] in ("user.message", "assistant.message"):
            if not (self._transcript and self._transcript.session_id == event.get("sessionId")):
                yield from self._begin(Transcript(self.options, event.get("sessionId"), event.get("sessionKey")))
            assert self._transcript
            message = event["data"].get("message") if isinstance(event.get("data"), dict) else None
            yield from self._transcript.message(place, message, event.get("entryId"), event.get("ts"))

    def _begin(self, transcript: Transcript | None) -> Records:
        ended, self._transcript = self._transcript, transcript
        yield from ended.end() if ended else ()

    def _key_of(self, session_id: Any) -> str:
        """A transcript names no session key, but OpenClaw's list of sessions or a bundle's manifest beside it does."""
        for path in () if self.options.session_key else self.path.parent.glob("*.json"):
            if path.name == "manifest.json" or path.name.startswith("sessions"):
                try:
                    key = _listed_sessions(json.loads(path.read_bytes())).get(str(session_id))
                except (OSError, ValueError, RecursionError):
                    continue
                if key:
                    return key
        return ""


def _listed_sessions(value: Any) -> dict[str, str]:
    """Session keys by id, from `openclaw sessions --json`, an older release's `sessions.json` or a manifest."""
    if not isinstance(value, dict):
        return {}
    rows = value["sessions"] if isinstance(value.get("sessions"), list) else [value] if "traceSchema" in value else []
    pairs = [(row.get("key") or row.get("sessionKey"), row) for row in rows if isinstance(row, dict)]
    pairs += [(key, row) for key, row in value.items() if key.startswith("agent:") and isinstance(row, dict)]
    return {str(row["sessionId"]): str(key) for key, row in pairs if key and "sessionId" in row}


def _embedded(page: str) -> Records:
    """The data of the page that `/export-session` writes."""
    if not (script := _SESSION_DATA.search(page)):
        raise Unreadable("this web page is not an OpenClaw session export")
    try:
        yield "session data", json.loads(base64.b64decode(script[1]))
    except (ValueError, RecursionError):
        raise Unreadable("the session data in this page is damaged") from None
