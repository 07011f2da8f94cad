"""Engram's export: one JSON object with sessions, observations and prompts."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from recall.models import MESSAGE_TYPES
from recall.text.redaction import redact
from recall.transfer.importers import streams
from recall.transfer.importers.records import Fields, Label, LeftOut, Moment, Note, Problem, Records, Text, checked

# With the type that their rows usually have.
_TABLES = {"sessions": "session_summary", "observations": "general", "prompts": MESSAGE_TYPES["user"]}
_EXTRA = {"scope", "tool_name", "revision_count", "duplicate_count"}
TOPIC_OF_SESSION = re.compile(r"session/(.+)/\w+")  # Engram's plugin saves each message under such a topic key.


class _Session(Fields):
    id: Label
    project: Label | None = None
    directory: Text | None = None
    summary: Text | None = None
    started_at: Moment = None
    ended_at: Moment = None

    @property
    def described(self) -> dict[str, str]:
        ended = {"ended_at": self.ended_at.isoformat()} if self.ended_at else {}
        return {"project": self.project or "", "directory": self.directory or "", **ended}


class _Row(Fields):
    id: int | Label | None = None
    session_id: Label | None = None
    type: Annotated[Label, Field(max_length=64)] | None = None
    title: Text | None = None
    content: Text
    project: Label | None = None
    scope: Label | None = None
    tool_name: Annotated[Label, AfterValidator(redact)] | None = None
    topic_key: Label | None = None
    revision_count: Annotated[int, Field(ge=0, lt=2**31)] | None = None
    duplicate_count: Annotated[int, Field(ge=0, lt=2**31)] | None = None
    created_at: Moment = None
    updated_at: Moment = None
    deleted_at: Any = None


def is_export(value: dict[str, Any]) -> bool:
    tables = value.keys() & _TABLES.keys()
    return bool(tables - {"sessions"} or (tables and ("exported_at" in value or isinstance(value, streams.Unfinished))))


def read(export: dict[str, Any]) -> Records:
    """Raises Unreadable."""
    sessions: dict[str, _Session] = {}
    in_order = [(table, export.get(table)) for table in _TABLES]
    for table, rows in streams.fields(export) if isinstance(export, streams.Unfinished) else in_order:
        if table in _TABLES and rows and not streams.is_list(rows):
            yield table, Problem("must be a list")
        elif table in _TABLES:
            for number, given in enumerate(rows or (), 1):
                row = checked(_Session, given) if table == "sessions" else checked(_Row, given)
                if isinstance(row, _Session):
                    sessions[row.id] = row
                else:
                    yield f"{table[:-1]} {number}", row if isinstance(row, Problem) else _note(row, table, sessions)
    for each in sessions.values():
        if each.summary:
            summary = _Row(id="summary", session_id=each.id, content=each.summary, project=each.project)
            summary.created_at, summary.updated_at = each.started_at, each.ended_at or each.started_at
            yield f"session {each.id}", _note(summary, "sessions", sessions)


def _note(row: _Row, table: str, sessions: dict[str, _Session]) -> Note | LeftOut:
    if row.deleted_at:
        return LeftOut.DELETED
    session_id, in_topic = (row.session_id or "").strip(), TOPIC_OF_SESSION.fullmatch(row.topic_key or "")
    return Note(
        row.content,
        type=row.type or _TABLES[table],
        title=row.title or "",
        at=row.updated_at or row.created_at,  # An update replaces the text, so that is when it was written.
        project=row.project or "",
        topic_key=row.topic_key or "",
        external_id=str(row.id or ""),
        session_id=session_id,
        key_in_topic=in_topic[1].strip() if in_topic else "",
        session=sessions[session_id].described if session_id in sessions else {},
        # Each Engram store counts from 1, so the id alone does not do.
        identity=f"{table} {row.id} {session_id} {row.created_at}" if row.id and row.created_at else "",
        extra=row.model_dump(include=_EXTRA, exclude_none=True) or None,
    )
