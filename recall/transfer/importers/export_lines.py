"""The lines that `recall.transfer.export` writes."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, PlainValidator, TypeAdapter

from policies.chats import AgentName
from policies.policy import Policy
from recall.transfer import export
from recall.transfer.importers.dates import moment
from recall.transfer.importers.records import Label, Moment, Unreadable


def _required(value: Any) -> datetime:
    if (at := moment(value)) is None:
        raise ValueError("must be a time")
    return at


Time = Annotated[datetime, PlainValidator(_required)]
Plain = Annotated[str, Field(max_length=2000, pattern=r"^[^\x00]*$")]
Digest = Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
Reference = tuple[Plain, Plain, Plain]


class ChatFields(BaseModel):
    provider: Plain
    type: Literal["direct", "group", "channel", "explicit", ""]
    chat_id: Plain
    own_id: Plain = ""
    person: Plain = ""
    interactive: bool = True
    name: Plain = ""


class PolicyLine(BaseModel):
    kind: Literal["policy"]
    agent: AgentName | Literal["_defaults"]
    at: Time
    ownership_asked: bool = False
    values: Policy
    labels: dict[Label, dict[Label, Plain]] = {}  # Of list entries, by list and id.


class LinkLine(BaseModel):
    kind: Literal["link"]
    agent: AgentName
    identities: list[Plain] = Field(min_length=2)


class MarksLine(BaseModel):
    kind: Literal["erasures"]
    agent: AgentName
    marks: list[Digest]


class PauseLine(BaseModel):
    kind: Literal["pause"]
    agent: AgentName
    chat: ChatFields
    session_key: Plain | None = None  # Without one, the whole chat is paused.
    since: Moment = None


class PausedLine(BaseModel):
    kind: Literal["paused"]
    agent: AgentName
    digest: Digest
    person: Plain = ""
    since: Time
    until: Moment = None


class RequestedFields(BaseModel):
    memory: Reference
    hides: bool = False


class RequestLine(BaseModel):
    kind: Literal["request"]
    agent: AgentName
    of: Literal["person", "chat", "memory", "own"]
    subject: Plain = ""
    keep_replies: bool = False
    reference: Annotated[Plain, Field(max_length=64)] = ""
    requested_by: Annotated[Plain, Field(max_length=200)]
    requested_at: Time
    memories: list[RequestedFields] = []


class RevisionFields(BaseModel):
    title: str = ""
    text: str
    replaced_at: Time
    replaced_by: Plain = ""


class ObservationLine(BaseModel):
    """Its texts have no limit: whatever was stored must come back."""

    kind: Literal["observation"]
    agent: AgentName
    session_key: Plain = ""
    chat: ChatFields | None = None
    pool: Plain
    private: bool
    person: Plain = ""
    key: Plain
    id: Label = ""
    type: Annotated[Label, Field(min_length=1, max_length=64)]
    speaker: Plain = ""
    title: str = ""
    text: str
    project: str = ""
    topic_key: Plain = ""
    trusted: bool = False
    triggers: str = ""
    muted: bool = False
    pinned: bool = False
    labels: dict[Label, Literal["pinned", "removed"]] | None = None
    at: Time
    stored_at: Time
    edited_at: Moment = None
    extra: Any = None
    session_extra: Any = None
    revisions: list[RevisionFields] = []
    earlier_of: tuple[Plain, Plain] | None = None
    echo_of: Reference | None = None


Setting = PolicyLine | LinkLine | MarksLine | PauseLine | PausedLine | RequestLine
Line = Setting | ObservationLine
KINDS = {"export", "policy", "link", "erasures", "pause", "paused", "profile", "observation", "request"}
_line: TypeAdapter[Line] = TypeAdapter(Annotated[Line, Field(discriminator="kind")])


def read(fields: dict[str, Any]) -> Line | None:
    """Raises ValueError."""
    if fields["kind"] not in ("export", "profile"):
        return _line.validate_python(fields)
    if fields["kind"] == "export" and fields.get("version") not in range(1, export.VERSION + 1):
        raise Unreadable(f"this export is of version {fields.get('version')}; upgrade Memory Console to read it")
    return None
