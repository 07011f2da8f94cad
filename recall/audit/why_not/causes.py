from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db.models import TextChoices
from django.utils import timezone

from recall.audit.why_not.mentions import Mention
from recall.models import Observation


class Cause(TextChoices):
    INJECTED = "injected", "It was recalled"
    IN_MESSAGE = "in_message", "It was in the message itself"
    CUT_OFF = "cut_off", "These words were left out"
    SHADOW = "shadow", "The chat was in shadow"
    NEVER_CAPTURED = "never_captured", "Never stored"
    NOT_FOUND = "not_found", "Not found in these words"
    ERASED = "erased", "Erased or expired"
    NOT_STORED_YET = "not_stored_yet", "Not stored yet"
    EDITED = "edited", "Edited away"
    SKIPPED = "skipped", "Recall did not run"
    OUT_OF_SCOPE = "out_of_scope", "Out of this chat’s reach"
    MUTED = "muted", "Kept from recall"
    FORGOTTEN = "forgotten", "They asked to forget it"
    OVERTAKEN = "overtaken", "A later message changed it"
    REMOVED = "removed", "Removed from the profile"
    PROFILE_OFF = "profile_off", "The profile was off"
    PROFILE_FULL = "profile_full", "The profile was full"
    IN_HISTORY = "in_history", "Still in the conversation"
    TRIGGER_FIRST = "trigger_first", "A trigger note answered first"
    DEEP_OFF = "deep_off", "Deep recall was off"
    NO_INTENT = "no_intent", "Not asked about the past"
    UNAVAILABLE = "unavailable", "Deep recall failed"
    PASSED_OVER = "passed_over", "Deep recall passed it over"
    NEAR_COPY = "near_copy", "Another memory says the same"
    SMALL_TALK = "small_talk", "Nothing to recall in it"
    QUIET = "quiet", "The message seemed to need no memory"
    NO_ROOM = "no_room", "No room left"
    LOW_SCORE = "low_score", "Ranked too low"
    NOT_FOUND_THEN = "not_found_then", "The search missed it then"


@dataclass(frozen=True)
class Answer:
    cause: Cause
    why: str
    remedy: str = ""
    memory: Observation | None = None
    quote: str = ""  # Its words as they were then.
    other_id: int | None = None  # The memory that stood in for it.
    doubt: str = ""  # Why the memory may not be the one that was meant.
    turns: str = ""  # Filters for the turns that show it, as name=value&name=value.
    others: Sequence[Mention] = ()  # What else may have been meant.


def day(moment: datetime) -> str:
    local = timezone.localtime(moment)
    return f"{local.day} {local:%B %Y}"
