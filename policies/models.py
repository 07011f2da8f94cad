from functools import lru_cache

from django.db import models
from django.utils import timezone

from policies.chats import ResolvedChat
from policies.policy import Policy

DEFAULTS = "_defaults"  # The agent whose policy new agents copy. No gateway can name it.


class Agent(models.Model):
    name = models.CharField(max_length=64, unique=True)
    version = models.PositiveIntegerField(default=0)
    policy_digest = models.CharField(max_length=32, default="")
    ownership_asked = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.name

    @property
    def is_default(self) -> bool:
        return self.name == DEFAULTS

    @property
    def title(self) -> str:
        return "Default policy" if self.is_default else self.name

    @property
    def policy(self) -> Policy:
        return _policy(self.policy_digest)


@lru_cache(maxsize=256)
def _policy(digest: str) -> Policy:
    """Parsed once for each content, so that long lists cost a turn nothing and no process can hold a stale one."""
    return PolicyVersion.objects.filter(digest=digest)[:1].get().policy if digest else Policy()


class PolicyVersion(models.Model):
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="versions")
    number = models.PositiveIntegerField()
    digest = models.CharField(max_length=32, db_index=True)
    author = models.CharField(max_length=200)
    note = models.TextField(default="", blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    values = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "number"], name="one_version_per_number")]

    @property
    def policy(self) -> Policy:
        return Policy.model_validate(self.values)


class Shutoff(models.Model):
    """The global switch: memory is off everywhere while a row exists."""

    author = models.CharField(max_length=200)
    created_at = models.DateTimeField(default=timezone.now)


class Chat(models.Model):
    """A chat that has been seen. Its first six fields after `digest` are those of a ResolvedChat."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="chats", db_index=False)
    realm = models.CharField(max_length=64, default="")  # Empty for real chats; else one user's playground.
    digest = models.CharField(max_length=32)
    provider = models.TextField()
    type = models.CharField(max_length=16)
    chat_id = models.TextField(db_index=True)
    own_id = models.TextField(default="")
    person = models.TextField(default="", db_index=True)
    interactive = models.BooleanField(default=True)
    name = models.TextField(default="")
    paused = models.BooleanField(default=False)
    denied = models.BooleanField(default=False)  # Follows the policy's denylist, so that scope is one query.
    standing = models.CharField(max_length=32, default="")  # Follows the policy too, to filter by. Ignores pauses.
    first_seen = models.DateTimeField(default=timezone.now)
    last_seen = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "realm", "digest"], name="one_row_per_chat")]
        indexes = [
            models.Index(fields=["agent"], condition=models.Q(denied=True), name="denied_chats"),
            models.Index(fields=["realm", "last_seen"], name="chats_by_activity"),
            models.Index(fields=["realm", "agent", "standing", "paused"], name="chats_by_standing"),
        ]

    def __str__(self) -> str:
        return self.name or self.own_id or self.chat_id or self.person or self.provider

    @property
    def resolved(self) -> ResolvedChat:
        return ResolvedChat(*(getattr(self, field) for field in ResolvedChat._fields))


class ChatName(models.Model):
    """One of the list entries that would match a real chat, so that entries and chats can be joined."""

    chat = models.ForeignKey(Chat, models.CASCADE, related_name="names")
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="chat_names", db_index=False)
    name = models.TextField()

    class Meta:
        indexes = [models.Index(fields=["name", "agent"], name="chats_by_name")]


class ListEntry(models.Model):
    """What is known about an id that is or was on a list. Only the policy says whether it is on it now."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="entries", db_index=False)
    field = models.CharField(max_length=32)  # The policy's field that holds the list.
    key = models.TextField()  # The id in lower case.
    label = models.TextField(default="")
    added_by = models.CharField(max_length=200, default="")
    added_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "field", "key"], name="one_entry_per_id")]


class Draft(models.Model):
    """One operator's unpublished edit of one policy. See policies.drafts."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="drafts", db_index=False)
    author = models.CharField(max_length=200)
    based_on = models.PositiveIntegerField()
    values = models.JSONField(default=dict)  # By field, for all but the lists of chats.
    added = models.JSONField(default=dict)  # By list. Kept apart, so that two operators' edits of a list merge.
    removed = models.JSONField(default=dict)
    labels = models.JSONField(default=dict)  # By list, then by lower-case id. Saved when the draft is published.
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "author"], name="one_draft_per_author")]


class Pause(models.Model):
    """A time in which memory was off for a session, a chat or a person. See policies.pauses."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="pauses", db_index=False)
    realm = models.CharField(max_length=64, default="")
    digest = models.CharField(max_length=32)  # Of whose it is, so that it can outlast their erasure.
    person = models.TextField(default="")  # Only in a person's own pause, and only while it lasts.
    since = models.DateTimeField()
    until = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "realm", "digest", "since"], name="paused_once")]
        indexes = [models.Index(fields=["person", "agent"], name="pauses_by_person")]


class PersonLink(models.Model):
    """Identities of one agent that share a `circle` are one person."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="links", db_index=False)
    identity = models.TextField()
    circle = models.UUIDField(db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "identity"], name="one_circle_per_identity")]
