from django.db import models
from django.utils import timezone

from policies.gate import Reason
from policies.models import Agent, Chat
from recall.models.memories import Observation, Session

_FILTERED = ["realm", "outcome", "reason", "shadow", "ms", "context_chars"]


class Outcome(models.TextChoices):
    DEEP_HIT = "deep_hit", "Recalled"
    TRIGGER_HIT = "trigger_hit", "Trigger hit"
    NO_INTENT = "no_intent", "Not about the past"
    DEEP_OFF = "deep_off", "Deep recall off"
    NONE = "none", "Nothing relevant"
    UNAVAILABLE = "unavailable", "Unavailable"
    SKIPPED = "skipped", "Skipped"
    COMMAND = "command", "Command"


class Lane(models.TextChoices):
    TRIGGER = "trigger", "Trigger note"
    DEEP = "deep", "Deep recall"
    POINTER = "pointer", "Pointer"
    PROFILE = "profile", "Profile"
    SUMMARY = "summary", "The sub-agent's summary"
    NOTICE = "notice", "A fixed note"
    SEARCHED = "searched", "Found by the agent's search"
    FETCHED = "fetched", "Opened by the agent"
    CONSULTED = "consulted", "Read by the sub-agent"


class Turn(models.Model):
    """One inbound message and what recall did for it. The message's own text is in `message` alone."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="turns", db_index=False)
    realm = models.CharField(max_length=64, default="")
    chat = models.ForeignKey(Chat, models.CASCADE, related_name="turns")
    session = models.ForeignKey(Session, models.CASCADE, related_name="turns", db_index=False)
    person = models.TextField(default="")
    key = models.TextField()  # The gateway's turn id.
    origin = models.CharField(max_length=20, default="user")
    at = models.DateTimeField(default=timezone.now)  # When the message was written, by the gateway's word.
    recorded_at = models.DateTimeField(default=timezone.now)
    message = models.ForeignKey(Observation, models.SET_NULL, null=True, related_name="asked_in")
    reply = models.ForeignKey(Observation, models.SET_NULL, null=True, related_name="replied_in")

    policy_version = models.PositiveIntegerField()
    outcome = models.CharField(max_length=16, choices=Outcome)
    reason = models.CharField(max_length=32, choices=Reason, default="")
    shadow = models.BooleanField(default=False)
    intent = models.BooleanField(null=True)
    ms = models.FloatField(default=0)
    context_chars = models.PositiveIntegerField(default=0)
    erased = models.BooleanField(default=False)
    context = models.TextField(default="")  # In shadow, what would have been injected.
    detail = models.JSONField(default=dict)  # See recall.trace.Trace.detail.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["session", "key", "person"], name="answered_once")]
        indexes = [
            models.Index(fields=["agent", "recorded_at"], name="turns_by_time"),
            # A row is large, so this holds every field that the list of turns filters on.
            models.Index(fields=["recorded_at", "agent", *_FILTERED], name="turns_of_all_agents"),
            models.Index(fields=["agent", "at"], name="turns_by_age"),
            models.Index(fields=["person"], name="turns_by_person"),
        ]

    @property
    def text(self) -> str | None:
        """The message as it arrived, if it was kept."""
        return self.message.text_at(self.recorded_at) if self.message else None


class Recalled(models.Model):
    """A memory whose words reached a turn. Erasure finds every copy of them through these rows."""

    turn = models.ForeignKey(Turn, models.CASCADE, related_name="recalled")
    observation = models.ForeignKey(Observation, models.SET_NULL, null=True, related_name="recalls")
    lane = models.CharField(max_length=16, choices=Lane)
    score = models.FloatField(default=0)
    text = models.TextField(default="")  # The words that were used, as they stood.

    class Meta:
        ordering = ["pk"]
        indexes = [models.Index(fields=["lane", "turn"], name="recalled_by_lane")]
