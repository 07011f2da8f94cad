"""Engram's bodies and answers."""

from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from policies.policy import Name
from recall.engram.sessions import Listed, shortened
from recall.models import Observation, Session
from recall.search.results import Hit

Required = Annotated[str, Field(min_length=1)]
RequiredName = Annotated[str, Field(max_length=512, pattern=r"^\s*[^\s\x00][^\x00]*$")]
Type = Annotated[Name, Field(max_length=64)]
Title = Annotated[Required, Field(max_length=2000)]
Scope = Annotated[str, BeforeValidator(lambda text: "personal" if str(text).lower() == "personal" else "project")]
Count = Annotated[int, Field(ge=0)]


class Body(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _empty_means_absent(cls, data: Any) -> Any:
        return {name: value for name, value in data.items() if value not in (None, "")} if type(data) is dict else data


class SessionIn(Body):
    id: RequiredName
    project: RequiredName
    directory: str = Field("", max_length=4096)


class EndIn(Body):
    summary: str = ""


class PromptIn(Body):
    session_id: RequiredName
    content: Required
    project: Name = ""


class ObservationIn(PromptIn):
    type: Type = "general"
    title: Title
    topic_key: Name = ""
    scope: Scope = "project"
    tool_name: Name = ""


class ChangesIn(Body):
    type: Type | None = None
    title: Title | None = None
    content: Required | None = None
    project: Name | None = None
    topic_key: Name | None = None
    scope: Scope | None = None


class MigrationIn(Body):
    old_project: RequiredName
    new_project: RequiredName


class Filters(Body):
    type: Name | None = None
    project: Name | None = None
    scope: Scope | None = None
    limit: Count = 0

    def at_most(self, default: int) -> int:
        return min(self.limit or default, 200)


class Search(Filters):
    q: Required


def stamp(moment: datetime | str) -> str:
    moment = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    return f"{moment.astimezone(UTC) if moment.tzinfo else moment:%Y-%m-%d %H:%M:%S}"


def prompt(memory: Observation) -> dict[str, Any]:
    return {
        "id": memory.pk,
        "session_id": memory.session_key or "shared",
        "content": memory.content,
        "project": memory.project,
        "created_at": stamp(memory.at),
    }


def observation(memory: Observation) -> dict[str, Any]:
    extra, updated = memory.extra or {}, memory.edited_at or memory.at
    optional = {
        "topic_key": memory.topic_key or extra.get("saved_under"),
        "tool_name": extra.get("tool_name"),
        "deleted_at": memory.muted and stamp(extra["deleted_at"]),
    }
    return prompt(memory) | {
        "type": memory.type,
        "title": memory.title or shortened(memory.content, 80),
        "scope": extra.get("scope", "project"),
        "revision_count": extra.get("revision_count", 1),
        "duplicate_count": extra.get("duplicate_count", 1),
        "last_seen_at": stamp(extra.get("last_seen_at") or updated),
        "updated_at": stamp(updated),
        **{name: value for name, value in optional.items() if value},
    }


def found(hit: Hit) -> dict[str, Any]:
    """`rank` reads like FTS5's: negative, and lower is better."""
    return observation(hit.observation) | {"rank": -10 * max(hit.score, 0.001)}


def session(row: Session) -> dict[str, Any]:
    extra = row.extra or {}
    return {
        "id": row.key,
        "project": extra.get("project", ""),
        "directory": extra.get("directory", ""),
        "started_at": stamp(row.started_at),
    } | ({"ended_at": stamp(extra["ended_at"])} if "ended_at" in extra else {})


def listed(each: Listed) -> dict[str, Any]:
    return (
        session(each.session) | {"observation_count": each.size} | ({"summary": each.summary} if each.summary else {})
    )
