"""The bodies and answers of the native API."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from policies import gate
from policies.chats import Address, ResolvedChat
from policies.policy import Name
from policies.sent import Sent
from recall.models import Observation, Recalled
from recall.store.caller import Caller
from recall.turn.profile import Statement
from recall.turn.record import Record


def _moment(at: datetime) -> datetime:
    if not 1900 <= at.year <= 2200:
        raise ValueError("must lie between the years 1900 and 2200")
    return at if at.tzinfo else at.replace(tzinfo=UTC)


Moment = Annotated[datetime, AfterValidator(_moment), Field(description="ISO 8601. Without a zone it is UTC.")]
Id = Annotated[Name, Field(min_length=1), BeforeValidator(lambda value: str(value) if type(value) is int else value)]
RowId = Annotated[int, Field(ge=0, lt=2**63)]


class Call(Sent):
    chat: Address


class TurnIn(Call):
    text: str
    turn_id: Id | None = None
    at: Moment | None = None
    history_length: int | None = Field(None, ge=0, le=10_000)
    dry_run: bool = False


class MessageIn(Call):
    text: str
    message_id: Id
    role: Literal["user", "assistant"] = "user"
    at: Moment | None = None
    edited: bool = Field(False, description="Replace the text stored under this id, and keep the old as a revision.")


class ReplyIn(Call):
    text: str
    turn_id: Id
    at: Moment | None = None


class SearchIn(Call):
    query: str
    limit: int = Field(10, ge=1, le=200)
    at: Moment | None = None
    deep: bool = False


class GetIn(Call):
    id: RowId


class ListIn(Call):
    limit: int = Field(50, ge=1, le=200)
    before: RowId | None = Field(None, description="The last id of the page before.")


class NoteIn(Call):
    model_config = ConfigDict(str_strip_whitespace=True)

    type: Annotated[Name, Field(min_length=1, max_length=64)]
    title: str = Field("", max_length=2000)
    content: str = Field(min_length=1)
    topic_key: Name | None = None
    project: Name | None = None
    pinned: bool | None = Field(None, description="Put it in this person's profile.")


class Stored(BaseModel):
    id: int | None
    hint: str | None = Field(default=None, description="Why nothing was stored, if the call itself needs mending.")

    @classmethod
    def of(cls, observation: Observation | None, caller: Caller) -> "Stored":
        if not (observation or caller.chat.type) and (reason := caller.verdict.reason):
            return cls(id=None, hint=gate.cause(reason, caller.chat))
        return cls(id=observation.pk if observation else None)


class Used(BaseModel):
    id: int | None
    external_id: str | None
    lane: str
    score: float

    @classmethod
    def of(cls, recalled: Recalled) -> "Used":
        external_id = recalled.observation.external_id if recalled.observation else ""
        score = round(recalled.score, 4)
        return cls(id=recalled.observation_id, external_id=external_id or None, lane=recalled.lane, score=score)


class TurnOut(BaseModel):
    id: int | None
    outcome: str
    reason: str | None
    hint: str | None = Field(description="The reason in words.")
    context: str
    chat_type: str | None
    chat_id: str | None
    paths: list[str]
    intent: bool | None
    memories: list[Used]
    reply: str | None
    ms: float

    @classmethod
    def of(cls, record: Record, chat: ResolvedChat) -> "TurnOut":
        turn = record.turn
        return cls(
            id=turn.pk,
            outcome=turn.outcome,
            reason=turn.reason or None,
            hint=gate.cause(turn.reason, chat) if turn.reason else None,
            context=record.context,
            chat_type=chat.type or None,
            chat_id=chat.chat_id or None,
            paths=turn.detail.paths,
            intent=turn.intent,
            memories=[Used.of(each) for each in record.memories],
            reply=turn.detail.command_reply,
            ms=turn.ms,
        )


class TurnRecord(TurnOut):
    """In shadow, `context` and `memories` are what would have been injected."""

    agent: str
    session_key: str
    person: str | None
    turn_id: str
    at: datetime
    text: str | None
    reply_text: str | None
    policy_version: int
    shadow: bool
    erased: bool
    checks: list[dict[str, Any]]
    detail: dict[str, Any]


class Listed(BaseModel):
    id: int
    external_id: str | None
    type: str
    title: str
    at: datetime

    @staticmethod
    def fields_of(memory: Observation) -> dict[str, Any]:
        return {
            "id": memory.pk,
            "external_id": memory.external_id or None,
            "type": memory.type,
            "title": memory.title,
            "at": memory.at,
        }


class Found(Listed):
    snippet: str
    score: float


class Results(BaseModel):
    results: list[Found]


class Memory(Listed):
    content: str
    speaker: str | None
    project: str | None
    topic_key: str | None
    pinned: bool

    @classmethod
    def of(cls, memory: Observation) -> "Memory":
        return cls(
            **cls.fields_of(memory),
            content=memory.content,
            speaker=memory.speaker or None,
            project=memory.project or None,
            topic_key=memory.topic_key or None,
            pinned=memory.pinned,
        )


class Memories(BaseModel):
    memories: list[Memory]


class ProfileLine(BaseModel):
    id: int
    kind: str
    text: str
    at: datetime

    @classmethod
    def of(cls, statement: Statement) -> "ProfileLine":
        return cls(id=statement.memory.pk, kind=statement.kind, text=statement.text, at=statement.memory.at)


class Profile(BaseModel):
    lines: list[ProfileLine]


class Forgotten(BaseModel):
    id: int
