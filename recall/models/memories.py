import uuid
from datetime import datetime

from django.db import models
from django.utils import timezone

from policies.models import Agent, Chat

MESSAGE_TYPES = {"user": "prompt", "assistant": "conversation"}  # An observation of any other type is a note.
NOTES = ~models.Q(type="prompt") & ~models.Q(type="conversation")  # With IN, SQLite would not match it to an index.
SHARED = "shared"
# What takes its echoes out of recall. A reply's edits do not count here, since many gateways send each reply twice.
WITHDRAWN = models.Q(muted=True) | (models.Q(edited_at__isnull=False) & ~models.Q(type="conversation"))


def message_key(role: str, message_id: str) -> str:
    """A reply goes by the id of the message that it answers, so the two roles need separate keys."""
    return f"{role[0]}:{message_id}"


class Session(models.Model):
    """One session key's conversation in one chat."""

    chat = models.ForeignKey(Chat, models.CASCADE, related_name="sessions")
    key = models.TextField()
    paused = models.BooleanField(default=False)
    started_at = models.DateTimeField(default=timezone.now)
    extra = models.JSONField(null=True)  # Fields that only one client knows.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["key", "chat"], name="one_session_per_key_and_chat")]


class Observation(models.Model):
    """One stored memory. A chat reads these through `recall.store.scope` only; `recall.store.capture` writes them."""

    # Who may see it. These are copied from its chat, so that scope needs no join.
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="observations", db_index=False)
    realm = models.CharField(max_length=64, default="")
    pool = models.TextField(default="")  # SHARED, a person, a group, or empty if the session stands alone.
    private = models.BooleanField(default=False)
    session = models.ForeignKey(Session, models.CASCADE, null=True, related_name="observations", db_index=False)
    session_key = models.TextField(default="")

    person = models.TextField(default="")  # Who wrote it, or whom a reply answers.
    speaker = models.TextField(default="")
    key = models.TextField(default="")  # What makes a repeat a repeat, within its session and person.
    external_id = models.TextField(default="")
    topic_key = models.TextField(default="")
    # A client that saves every message under one topic key leaves each earlier text as an observation of its own.
    earlier_of = models.ForeignKey("self", models.CASCADE, null=True, related_name="earlier", db_index=False)

    type = models.CharField(max_length=64)
    title = models.TextField(default="")
    project = models.TextField(default="")
    trusted = models.BooleanField(default=False)
    triggers = models.TextField(default="")  # One phrase a line.
    muted = models.BooleanField(default=False)  # Kept, but never recalled.
    # The muted or edited memory for which this reply was muted. See `recall.store.echoes`.
    echo_of = models.ForeignKey("self", models.SET_NULL, null=True, related_name="echoes", db_index=False)
    pinned = models.BooleanField(default=False, db_default=False)  # A note that stands in its person's profile.
    labels = models.JSONField(null=True)  # An operator's word on single sentences. See `recall.turn.profile.relabel`.
    at = models.DateTimeField(default=timezone.now)
    stored_at = models.DateTimeField(default=timezone.now)
    edited_at = models.DateTimeField(null=True)
    extra = models.JSONField(null=True)  # Fields that only one client knows.
    content = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["session", "key", "person"], name="stored_once")]
        indexes = [
            models.Index(fields=["agent", "at"], name="observations_by_time"),
            models.Index(fields=["session_key", "agent", "at"], name="observations_by_key"),
            models.Index(fields=["person"], condition=~models.Q(person=""), name="observations_by_person"),
            models.Index(fields=["topic_key"], condition=~models.Q(topic_key=""), name="observations_by_topic"),
            models.Index(fields=["agent", "project", "at"], condition=~models.Q(project=""), name="notes_by_project"),
            models.Index(fields=["agent", "pool", "realm"], condition=models.Q(trusted=True), name="trusted_by_pool"),
            models.Index(fields=["session"], condition=models.Q(trusted=True), name="trusted_by_session"),
            models.Index(fields=["earlier_of"], condition=models.Q(earlier_of__isnull=False), name="earlier_texts"),
            models.Index(fields=["id"], condition=NOTES, name="notes"),
            models.Index(fields=["agent", "type", "at"], condition=NOTES, name="notes_by_type"),
            models.Index(fields=["id"], condition=models.Q(muted=True), name="muted_observations"),
            models.Index(fields=["agent", "pool"], condition=WITHDRAWN, name="withdrawn_observations"),
            models.Index(fields=["echo_of"], condition=models.Q(echo_of__isnull=False), name="hidden_echoes"),
        ]

    @staticmethod
    def unique_key() -> str:
        """A key for something that is never a repeat."""
        return f"n:{uuid.uuid4().hex}"

    def version_at(self, moment: datetime) -> "Observation | Revision":
        """Whichever holds the title and content as they stood then."""
        if self.edited_at is None or self.edited_at <= moment:
            return self
        return self.revisions.filter(replaced_at__gt=moment).order_by("pk").first() or self

    def text_at(self, moment: datetime) -> str:
        return self.version_at(moment).content

    @property
    def is_message(self) -> bool:
        return self.type in MESSAGE_TYPES.values()

    @property
    def role(self) -> str:
        return "assistant" if self.type == MESSAGE_TYPES["assistant"] else "user"


class Revision(models.Model):
    """An observation's text as it stood until `replaced_at`. It is never searched."""

    observation = models.ForeignKey(Observation, models.CASCADE, related_name="revisions")
    title = models.TextField(default="")
    content = models.TextField()
    replaced_at = models.DateTimeField(default=timezone.now)
    replaced_by = models.TextField(default="")
