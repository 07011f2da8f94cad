"""Engram's export: one JSON object with sessions, observations and prompts."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from recall.importers.records import Label, LeftOut, Moment, Note, Problem, Records, Text
from recall.models import MESSAGE_TYPES

_KEPT = {"scope", "tool_name", "session_id"}


class _Row(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: Label | None = None
    session_id: Label | None = None
    type: Annotated[Label, Field(max_length=64)] | None = None
    title: Text | None = None
    content: Text
    project: Label | None = None
    scope: Label | None = None
    tool_name: Label | None = None
    topic_key: Label | None = None
    created_at: Moment = None
    updated_at: Moment = None
    deleted_at: Any = None


def is_export(value: dict[str, Any]) -> bool:
    return "observations" in value or ("exported_at" in value and "sessions" in value)


def read(export: dict[str, Any]) -> Records:
    for table, usual_type in (("observations", "general"), ("prompts", MESSAGE_TYPES["user"])):
        if not isinstance(rows := export.get(table) or [], list):
            yield table, Problem("must be a list")
            continue
        for number, row in enumerate(rows, 1):
            try:
                yield f"{table[:-1]} {number}", _note(_Row.model_validate(row), usual_type)
            except ValidationError as error:
                yield f"{table[:-1]} {number}", Problem.of(error)


def _note(row: _Row, usual_type: str) -> Note | LeftOut:
    if row.deleted_at:
        return LeftOut.DELETED
    topic_key = row.topic_key or ""
    # Engram's plugin saves a message under `session/KEY/ROLE`.
    key_in_topic = topic_key.removeprefix("session/").rpartition("/")[0] if topic_key.startswith("session/") else ""
    return Note(
        row.content,
        type=row.type or usual_type,
        title=row.title or "",
        at=row.updated_at or row.created_at,  # An update replaces the text, so that is when it was written.
        project=row.project or "",
        topic_key=topic_key,
        external_id=row.id or "",
        origin=key_in_topic if key_in_topic.startswith("agent:") else row.session_id or "",
        identity=f"{row.session_id} {row.created_at}",
        extra=row.model_dump(include=_KEPT, exclude_none=True) or None,
    )
