"""An agent's settings, as one validated and immutable value."""

import re
from functools import cached_property
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, field_validator

ChatType = Literal["direct", "group", "channel", "explicit"]
PromptStyle = Literal["strict", "balanced", "contextual", "recall-heavy", "precision-heavy", "preference-only"]

MAX_LIST_ENTRIES = 50_000
_ROUNDED_NUMBER = re.compile(r"[-+]?\d(?:[.,]\d+e\+?|e\+)\d+", re.IGNORECASE)


def _storable(text: str) -> str:
    if "\x00" in text:
        raise ValueError("must not hold a NUL character")
    return text


def _exact_id(entry: Any) -> Any:
    if isinstance(entry, float) or (isinstance(entry, str) and _ROUNDED_NUMBER.fullmatch(entry.strip())):
        raise ValueError(
            f"{entry} is a rounded number, not a chat id. A spreadsheet drops digits from long ids: "
            "format the column as text and enter them again"
        )
    return str(entry) if type(entry) is int else entry


def _tidy(entries: tuple[str, ...]) -> tuple[str, ...]:
    """Trim entries, and drop blank ones and repeats in another letter case."""
    kept: dict[str, str] = {}
    for entry in filter(None, map(str.strip, entries)):
        kept.setdefault(entry.lower(), entry)
    return tuple(kept.values())


Name = Annotated[str, Field(max_length=512), AfterValidator(_storable)]
Prompt = Annotated[str, Field(max_length=20_000), AfterValidator(_storable)]
ChatId = Annotated[Name, BeforeValidator(_exact_id)]
# A list is refused at its first bad entry, since an error for each could take hundreds of megabytes.
ChatTypes = Annotated[tuple[ChatType, ...], Field(fail_fast=True)]
ChatIds = Annotated[tuple[ChatId, ...], Field(max_length=MAX_LIST_ENTRIES, fail_fast=True), AfterValidator(_tidy)]
Phrases = Annotated[tuple[Name, ...], Field(max_length=1000, fail_fast=True), AfterValidator(_tidy)]


def _field(default: Any, title: str, description: str, low: int | None = None, high: int | None = None) -> Any:
    return Field(default, title=title, description=description, ge=low, le=high)


class Policy(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    enabled: bool = _field(True, "Memory is on", "When off, this agent neither stores nor recalls anything.")
    advanced: bool = _field(
        True, "Target by chat type", "Gives memory to the allowed chat types, and trigger notes to private chats."
    )
    remember_across: Literal["off", "same_person", "all_private"] = _field(
        "same_person",
        "Remember across private chats",
        "Which other private chats a private chat may recall. Share them all only if the agent has one owner.",
    )
    mode: Literal["escalate", "always", "off"] = _field(
        "escalate", "Deep recall", "Search deeply when a message asks about the past, on every message, or never."
    )
    allowed_chat_types: ChatTypes = _field(
        ("direct",), "Allowed chat types", "The kinds of chat that are targeted. A group recalls only itself."
    )
    allowed_chat_ids: ChatIds = _field((), "Allowed chats", "If not empty, only these chats have memory, of any type.")
    denied_chat_ids: ChatIds = _field((), "Denied chats", "These never have memory, and are no source for others.")
    rollout_percent: int = _field(
        100, "Rollout percentage", "The share of chats that recall. The rest only store. Raising it drops none.", 0, 100
    )
    shadow: bool = _field(False, "Shadow mode", "Recall runs and is recorded, but nothing reaches the model.")
    shadow_chat_ids: ChatIds = _field((), "Shadow chats", "Chats that are in shadow while the others are live.")
    capture: bool = _field(True, "Store messages", "Keeps both sides of every turn as memories.")
    pointers: bool = _field(True, "Pointers", "Adds the sentences that may be related, each with its memory's id.")
    profile: bool = _field(True, "Profile", "Gives every turn the person's standing instructions, limits and name.")
    outcome_notes: bool = _field(True, "Outcome notes", "Tells the model when deep recall was left out or failed.")
    max_context_chars: int = _field(
        2400, "Context length (characters)", "The most that one turn injects, profile and wrappers too.", 300, 20_000
    )
    max_memories: int = _field(
        12, "Memories per turn", "The most that one turn may draw on, beside the profile.", 1, 50
    )
    intent_phrases: Phrases = _field((), "Recall phrases", "Phrases of your own that count as asking about the past.")
    timeout_ms: int = _field(
        15_000, "Deep recall deadline (ms)", "After this the reply goes on without a summary.", 250, 120_000
    )
    max_summary_chars: int = _field(220, "Summary length", "The most characters in a model's summary.", 40, 1000)
    model: Name = _field("", "Recall model", "The sub-agent's model, if not the console's default one.")
    query_mode: Literal["message", "recent", "full"] = _field(
        "recent", "What the sub-agent reads", "The latest message, a few recent ones too, or the whole conversation."
    )
    prompt_style: PromptStyle | None = _field(
        None, "Prompt style", "How readily the sub-agent offers a memory. Unset, it follows what the sub-agent reads."
    )
    prompt_override: Prompt = _field("", "Replace the prompt", "Stands in for the sub-agent's own instructions.")
    prompt_append: Prompt = _field("", "Add to the prompt", "Follows the sub-agent's instructions.")
    recent_user_turns: int = _field(2, "Recent user messages", "How many the sub-agent reads.", 0, 4)
    recent_assistant_turns: int = _field(1, "Recent replies", "How many the sub-agent reads.", 0, 3)
    recent_user_chars: int = _field(220, "Characters per user message", "Each recent one is cut to this.", 40, 1000)
    recent_assistant_chars: int = _field(180, "Characters per reply", "Each recent one is cut to this.", 40, 1000)
    circuit_breaker_max_timeouts: int = _field(
        3, "Time-outs before a rest", "After this many in a row, the model is left alone for a while.", 1, 20
    )
    circuit_breaker_cooldown_ms: int = _field(
        60_000, "Length of the rest (ms)", "How long the model is left alone.", 5000, 600_000
    )
    time_zone: Name = _field("UTC", "Time zone", "Gives words like “yesterday” their meaning, and dates their day.")
    retention_days: int | None = _field(
        None, "Keep messages for (days)", "Older stored messages are erased. Notes stay. Unset keeps all.", 1, 36_500
    )
    audit_days: int | None = _field(
        None, "Keep turn records for (days)", "Older records are erased. Unset keeps all.", 1, 36_500
    )

    @field_validator("time_zone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError("is not a time zone; use a name such as Europe/Berlin") from None
        return name

    def changed(self, **fields: Any) -> "Policy":
        """A validated copy. Raises pydantic.ValidationError."""
        return Policy.model_validate(self.model_dump() | fields)

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.time_zone)

    @cached_property
    def allowed(self) -> frozenset[str]:
        return frozenset(map(str.lower, self.allowed_chat_ids))

    @cached_property
    def denied(self) -> frozenset[str]:
        return frozenset(map(str.lower, self.denied_chat_ids))

    @cached_property
    def shadowed(self) -> frozenset[str]:
        return frozenset(map(str.lower, self.shadow_chat_ids))
