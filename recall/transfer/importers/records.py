"""What every reader yields: pairs of a place in the file and one of these records."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum
from typing import Annotated, Any, NamedTuple, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from policies.chats import AgentName, exact_id
from policies.people import identity
from recall.transfer.importers.dates import moment

AFTER_BAD_RECORD = "this reply follows a bad record, so it is not clear whom it answers"
NOT_UTF8 = "it is not UTF-8; save the file as UTF-8"
COMMAND = re.compile(r"/[A-Za-z][\w-]*(?:@\w+)?(?:\s|$)")  # As a bot on a channel takes them.
MAX_TEXT = 2_000_000

Text = Annotated[str, Field(max_length=MAX_TEXT)]
Label = Annotated[str, Field(max_length=512, pattern=r"^[^\x00]*$")]
Moment = Annotated[datetime | None, PlainValidator(moment)]
Id = Annotated[Label, BeforeValidator(lambda id: exact_id(id) if type(id) is float else id), AfterValidator(str.strip)]
Word = Annotated[Label, AfterValidator(lambda word: word.strip().lower())]


@dataclass(frozen=True)
class Options:
    agent: str = ""  # For whatever names none.
    person: str = ""  # For notes, and for private messages that have none.
    shared: bool = False  # Notes are for every chat of the agent.
    session_key: str = ""  # For a transcript that names none.

    @property
    def required_agent(self) -> str:
        if not self.agent:
            raise Unreadable("it does not say whose it is; choose an agent with --agent")
        return self.agent

    @classmethod
    def checked(cls, agent: str = "", person: str = "", shared: bool = False, session_key: str = "") -> "Options":
        """Options as somebody typed them. Raises ValueError."""
        try:
            agent = agent.strip() and TypeAdapter(AgentName).validate_python(agent.strip())
        except ValidationError:
            raise ValueError("An agent's name has up to 64 letters, digits, dots, dashes and underscores.") from None
        try:
            person = person.strip() and identity(person)
        except ValueError as error:
            raise ValueError(f"A person {error}, or as key#3 for an API key.") from None
        if person and shared:
            raise ValueError("Notes are either one person's or shared.")
        return cls(agent, person, shared, session_key.strip())


class Unreadable(Exception):
    """A whole file cannot be imported. The message says why, and what to do."""


class Fields(BaseModel):
    """A record as another product writes it. A null counts as a field that is left out."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        return {name: value for name, value in given.items() if value is not None} if isinstance(given, dict) else given


class Where(NamedTuple):
    """What a file says about a message's chat. An unknown part is empty."""

    agent: str
    session_key: str
    provider: str = ""
    chat_id: str = ""
    sender_id: str = ""
    type: str = ""


@dataclass(slots=True)
class Message:
    where: Where
    text: str
    role: str = "user"
    id: str = ""
    speaker: str = ""
    at: datetime | None = None
    reply_to: str = ""
    entry_id: str = ""  # OpenClaw's name for it, which is the same in each of its formats. A gateway knows only `id`.
    chat_name: str = ""
    is_command: bool = False
    numbered: bool = False  # Whether `id` may be a row's number, which another file gives to another message.
    maybe_captured: bool = False  # Whether a gateway may have sent it, under an id that the file does not know.


@dataclass(slots=True)
class Note:
    """A memory that names no chat, unless `session_id` or `key_in_topic` is the session key of one."""

    content: str
    type: str = "general"
    title: str = ""
    at: datetime | None = None
    triggers: str = ""
    project: str = ""
    topic_key: str = ""
    external_id: str = ""
    session_id: str = ""
    key_in_topic: str = ""
    session: dict[str, str] = field(default_factory=dict)  # What Engram knows of its session.
    identity: str = ""  # What it is known by when its text changes. Without one, it is known by its text and time.
    extra: dict[str, Any] | None = None
    person: str = ""  # Whose it is, if the file says so.


class Notebook(NamedTuple):
    """All the notes of a file that is edited by hand."""

    name: str
    notes: list[Note]


class LeftOut(Enum):
    INCOGNITO = "from incognito chats"
    UNKNOWN_CHAT = "from transcripts that name no session"
    DENIED = "from denied chats"
    PAUSED = "from chats where memory is paused"
    ERASED = "erased earlier"
    MACHINE = "from jobs, hooks or sub-agents"
    NO_CONVERSATION = "commands, tool calls and status lines"
    EMPTY = "with no text"
    NOT_TO_REMEMBER = "from conversations that were not to be remembered"
    REPLACED = "edited or regenerated in the source"
    DELETED = "deleted in the source"
    ID_TAKEN = "with the id of a stored message that has other text"


class Problem(NamedTuple):
    """A bad record. The cause never quotes a memory's text."""

    cause: str

    @classmethod
    def of(cls, error: ValueError) -> "Problem":
        if not isinstance(error, ValidationError):
            return cls(str(error))
        first = error.errors(include_input=False)[0]
        field, cause = ".".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, ")
        if first["type"] == "model_type":
            cause = "it is not a JSON object"
        if first["type"] == "missing":
            return cls(f"{field} is missing")
        return cls(f"{field}: {cause}" if field else cause)


class Notice(NamedTuple):
    """Something that the operator should know about the file."""

    text: str


Records = Iterator[tuple[str, Any]]
F = TypeVar("F", bound=Fields)


def checked(shape: type[F], given: Any) -> F | Problem:
    try:
        return shape.model_validate(given)
    except ValidationError as error:
        return Problem.of(error)
