from copy import copy
from datetime import UTC, datetime

from django.db import models
from django.db.models.functions import Coalesce
from django.utils import timezone

from policies.gate import Reason
from policies.models import Agent, Chat
from recall.models.details import Detail, DetailField
from recall.models.memories import Observation, Session

_FILTERED = ["realm", "outcome", "reason", "shadow", "ms", "context_chars"]
_BEFORE_ANY_EDIT = datetime(1970, 1, 1, tzinfo=UTC)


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
    LISTED = "listed", "Listed for the agent"


INJECTED = (Lane.TRIGGER, Lane.DEEP, Lane.POINTER, Lane.PROFILE)


class Turn(models.Model):
    """One inbound message and what recall did for it. The message's own text is in `message` alone."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="turns", db_index=False)
    realm = models.CharField(max_length=64, default="")
    chat = models.ForeignKey(Chat, models.CASCADE, related_name="turns")
    session = models.ForeignKey(Session, models.CASCADE, related_name="turns", db_index=False)
    person = models.TextField(default="")
    key = models.TextField()  # The gateway's turn id.
    api_key = models.BigIntegerField(null=True)  # The id of the key that sent it.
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
    pointers = models.PositiveSmallIntegerField(default=0)
    profile_lines = models.PositiveSmallIntegerField(default=0)
    erased = models.BooleanField(default=False)
    old_context = models.TextField(default="")  # Only from before turns kept lines. See `Record.rendered`.
    detail: Detail = DetailField()  # type: ignore[assignment]

    class Meta:
        constraints = [models.UniqueConstraint(fields=["session", "key", "person"], name="answered_once")]
        indexes = [
            models.Index(fields=["agent", "recorded_at"], name="turns_by_time"),
            # A row is large, so this holds every field that the list of turns filters on.
            models.Index(fields=["recorded_at", "agent", *_FILTERED], name="turns_of_all_agents"),
            models.Index(fields=["agent", "at"], name="turns_by_age"),
            models.Index(fields=["person", "key"], name="turns_by_person"),
        ]

    @property
    def text(self) -> str | None:
        """The message as it arrived, if it was kept."""
        return self.message.text_at(self.recorded_at) if self.message else None

    @property
    def reply_text(self) -> str | None:
        """The reply as the agent last sent it, whoever has edited it since. The agent's own revisions name nobody."""
        if not self.reply:
            return None
        text = self.reply.content
        for revision in self.reply.revisions.order_by("-pk") if self.reply.edited_at else ():
            if not revision.replaced_by:
                break
            text = revision.content
        return text

    @property
    def label(self) -> str:
        """What the model got, or in shadow would have got, in a few words. The outcome alone hides the pointers."""
        if self.outcome in (Outcome.DEEP_HIT, Outcome.TRIGGER_HIT) or not (self.pointers or self.profile_lines):
            return self.get_outcome_display()
        related = f"{self.pointers} related {'memory' if self.pointers == 1 else 'memories'}"
        given = f"Profile and {related}" if self.profile_lines else related
        given = given if self.pointers else "Profile only"
        return f"{given}; deep recall failed" if self.outcome == Outcome.UNAVAILABLE else given


class Read(models.Model):
    """One call by which an agent read memories itself. What it got is in `recalled`. Its query is not kept."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="reads", db_index=False)
    session = models.ForeignKey(Session, models.CASCADE, related_name="reads")
    person = models.TextField(default="")
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [
            models.Index(fields=["agent", "at"], name="reads_by_time"),
            models.Index(fields=["person"], name="reads_by_person"),
        ]


class Recalls(models.QuerySet["Recalled"]):
    def given(self) -> "Recalls":
        """Those that reached an agent, in a turn or outside one, with who got them, where and when."""
        reached = self.exclude(lane=Lane.CONSULTED).filter(models.Q(turn=None) | models.Q(turn__shadow=False))
        return reached.annotate(
            reader=Coalesce("turn__person", "read__person"),
            reader_session=Coalesce("turn__session", "read__session"),
            reader_chat=Coalesce("turn__chat", "read__session__chat"),
            reader_realm=Coalesce("turn__realm", "read__session__chat__realm"),
            given_at=Coalesce("read__at", "turn__recorded_at"),
        )

    def freeze(self, memory: Observation) -> None:
        """Keep what a line shows of `memory` beside its words, before that changes. Revisions do not hold it."""
        stood = {"id": memory.pk, "at": memory.at.isoformat(), "speaker": memory.speaker, "type": memory.type}
        self.filter(observation=memory, stood__isnull=True).update(stood=stood)


class Recalled(models.Model):
    """A span of a memory that reached a turn, a read, or both. Erasure follows the words through these rows."""

    turn = models.ForeignKey(Turn, models.CASCADE, null=True, related_name="recalled")
    read = models.ForeignKey(Read, models.CASCADE, null=True, related_name="recalled", db_index=False)
    observation = models.ForeignKey(Observation, models.SET_NULL, null=True, related_name="recalls")
    lane = models.CharField(max_length=16, choices=Lane)
    score = models.FloatField(default=0)
    revision = models.DateTimeField(null=True)  # The memory's `edited_at` as it was read.
    start = models.PositiveIntegerField(default=0)
    stop = models.PositiveIntegerField(default=0)
    text = models.TextField(default="")  # In place of the span, where the words are not one stretch of the memory.
    overtaken_by = models.BigIntegerField(null=True)
    stood = models.JSONField(null=True)  # See `Recalls.freeze`.

    objects = Recalls.as_manager()

    class Meta:
        ordering = ["pk"]
        indexes = [
            models.Index(fields=["read"], condition=models.Q(read__isnull=False), name="recalled_by_read"),
        ]

    @classmethod
    def of(cls, memory: Observation, lane: Lane, words: str, start: int = 0, **fields: object) -> "Recalled":
        row = cls(observation=memory, lane=lane, revision=memory.edited_at, **fields)
        if memory.content.startswith(words, start):
            row.start, row.stop = start, start + len(words)
        else:
            row.text = words
        return row

    @property
    def memory(self) -> Observation | None:
        """The memory as it stood, which must not be saved. None once it has been erased."""
        if not (memory := self.observation) or (memory.edited_at == self.revision and not self.stood):
            return memory
        then, memory = memory.version_at(self.revision or _BEFORE_ANY_EDIT), copy(memory)
        memory.title, memory.content = then.title, then.content
        if stood := self.stood:
            memory.pk, memory.speaker, memory.type = stood["id"], stood["speaker"], stood["type"]
            memory.at = datetime.fromisoformat(stood["at"])
        return memory

    @property
    def words(self) -> str:
        """Exactly what was given. Empty once it has been erased."""
        return self.text or (memory.content[self.start : self.stop] if (memory := self.memory) else "")
