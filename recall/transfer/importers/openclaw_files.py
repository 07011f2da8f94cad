"""The kinds of JSON file in which OpenClaw keeps a session."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from recall.transfer.importers.openclaw import Transcript
from recall.transfer.importers.records import Notice, Options, Records

_TRANSCRIPT = "OpenClaw transcript"


class OpenClawFile:
    def __init__(self, path: Path, options: Options) -> None:
        self.path, self.options = path, options
        self._transcript: Transcript | None = None

    def read(self, place: str, value: dict[str, Any]) -> tuple[str, Iterable[Any]] | None:
        """The format's name and the value's records, if OpenClaw wrote it. Raises Unreadable."""
        kind = value.get("type")
        if "traceSchema" in value:
            return "OpenClaw trajectory bundle", self._trajectory(place, value)
        if kind == "session" and "id" in value:
            return _TRANSCRIPT, self._begin(Transcript(self.options, value["id"], self._key_of(value["id"])))
        if ("parentId" in value and "role" not in value) or (kind == "message" and "message" in value):
            if not self._transcript:
                self._transcript = Transcript(self.options, self.path.stem, self._key_of(self.path.stem))
            return _TRANSCRIPT, self._transcript.entry(place, value)
        if isinstance(value.get("entries"), list) and isinstance(value.get("header"), dict):
            return "OpenClaw session export", self._export(value)
        if isinstance(value.get("messages"), list) and "sessionKey" in value:
            return "OpenClaw chat history", self._history(value)
        if _listed_sessions(value):
            notice = Notice(f"{self.path.name} holds no messages. It names the sessions of the transcripts beside it.")
            return "OpenClaw session list", [("", notice)]
        return None

    def lose(self) -> None:
        if self._transcript:
            self._transcript.lose()

    def end(self) -> Records:
        return self._begin(None)

    def _export(self, value: dict[str, Any]) -> Records:
        session_id = value["header"].get("id")
        transcript = Transcript(self.options, session_id, value.get("sessionKey") or self._key_of(session_id))
        yield from self._begin(transcript)
        for number, entry in enumerate(value["entries"], 1):
            yield from transcript.entry(f"entry {number}", entry)

    def _history(self, value: dict[str, Any]) -> Records:
        transcript = Transcript(self.options, value.get("sessionId"), value["sessionKey"])
        yield from self._begin(transcript)
        for number, message in enumerate(value["messages"], 1):
            yield from transcript.message(f"message {number}", message)
        if value.get("hasMore"):
            yield "", Notice(f"{self.path.name} holds only part of its chat. The agent database has all of it.")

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
