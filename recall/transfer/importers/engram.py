"""Engram's export: one JSON object with sessions, observations and prompts."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from recall.models import MESSAGE_TYPES
from recall.text.redaction import redact
from recall.transfer.importers.records import Label, LeftOut, Moment, Note, Problem, Records, Text

_EXTRA = {"scope", "tool_name", "revision_count", "duplicate_count"}
TOPIC_OF_SESSION = re.compile(r"session/(.+)/\w+")  # Engram's plugin saves each message under such a topic key.


class _Session(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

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


class _Row(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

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
    return "observations" in value or ("exported_at" in value and "sessions" in value)


def read(export: dict[str, Any]) -> Records:
    sessions: dict[str, _Session] = {}
    for place, session in _rows(export, "sessions", _Session):
        if isinstance(session, Problem):
            yield place, session
        else:
            sessions[session.id] = session
    for table, usual_type in (("observations", "general"), ("prompts", MESSAGE_TYPES["user"])):
        for place, row in _rows(export, table, _Row):
            yield place, row if isinstance(row, Problem) else _note(row, table, usual_type, sessions)
    for each in sessions.values():
        if each.summary:
            at = each.ended_at or each.started_at
            row = _Row(id="summary", session_id=each.id, content=each.summary, project=each.project)
            row.created_at, row.updated_at = each.started_at, at
            yield f"session {each.id}", _note(row, "sessions", "session_summary", sessions)


def _rows(export: dict[str, Any], table: str, shape: type[BaseModel]) -> Records:
    if not isinstance(rows := export.get(table) or [], list):
        yield table, Problem("must be a list")
        return
    for number, row in enumerate(rows, 1):
        try:
            yield f"{table[:-1]} {number}", shape.model_validate(row)
        except ValidationError as error:
            yield f"{table[:-1]} {number}", Problem.of(error)


def _note(row: _Row, table: str, usual_type: str, sessions: dict[str, _Session]) -> Note | LeftOut:
    if row.deleted_at:
        return LeftOut.DELETED
    session_id, in_topic = (row.session_id or "").strip(), TOPIC_OF_SESSION.fullmatch(row.topic_key or "")
    return Note(
        row.content,
        type=row.type or usual_type,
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
