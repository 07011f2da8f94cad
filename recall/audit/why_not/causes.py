from dataclasses import dataclass

from django.db.models import TextChoices

from recall.models import Observation


class Cause(TextChoices):
    INJECTED = "injected", "It was recalled"
    SHADOW = "shadow", "The chat was in shadow"
    NEVER_CAPTURED = "never_captured", "Never stored"
    ERASED = "erased", "Erased or expired"
    NOT_STORED_YET = "not_stored_yet", "Not stored yet"
    EDITED = "edited", "Edited away"
    SKIPPED = "skipped", "Recall did not run"
    OUT_OF_SCOPE = "out_of_scope", "Out of this chat’s reach"
    MUTED = "muted", "Kept from recall"
    IN_HISTORY = "in_history", "Still in the conversation"
    TRIGGER_FIRST = "trigger_first", "A trigger note answered first"
    DEEP_OFF = "deep_off", "Deep recall was off"
    NO_INTENT = "no_intent", "Not asked about the past"
    UNAVAILABLE = "unavailable", "Deep recall failed"
    PASSED_OVER = "passed_over", "Deep recall passed it over"
    NEAR_COPY = "near_copy", "A near-copy of another"
    SMALL_TALK = "small_talk", "Nothing to recall in it"
    NO_ROOM = "no_room", "No room left"
    LOW_SCORE = "low_score", "Ranked too low"
    NOT_FOUND_THEN = "not_found_then", "The search missed it then"


@dataclass(frozen=True)
class Answer:
    cause: Cause
    why: str
    remedy: str = ""
    memory: Observation | None = None
    other_id: int | None = None  # The memory that stood in for it.
    doubt: str = ""  # Why the memory may not be the one that was meant.
    turns: str = ""  # Filters for the turns that show it, as name=value&name=value.
