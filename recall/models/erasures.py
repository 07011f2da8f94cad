import hashlib
from datetime import datetime

from django.db import models
from django.utils import timezone
from django.utils.crypto import salted_hmac

from policies.models import Agent
from recall.models.memories import Observation


class Erasure(models.Model):
    """A request to forget, and how far it has come. The row is what lets it finish after a kill."""

    class Kind(models.TextChoices):
        PERSON = "person", "Person"
        CHAT = "chat", "Chat"
        MEMORY = "memory", "Memory"
        OWN = "own", "Forget request"  # Some of a person's memories, at their own or their agent's wish.
        EXPIRED = "expired", "Expired data"

    class State(models.TextChoices):
        REQUESTED = "requested", "Waiting for an operator"
        ERASING = "erasing", "Erasing"
        PURGING = "purging", "Clearing the files"
        DONE = "done", "Erased"
        DECLINED = "declined", "Declined"

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="erasures", db_index=False)
    realm = models.CharField(max_length=64, default="")  # A playground's are not put before operators.
    kind = models.CharField(max_length=16, choices=Kind)
    subject = models.TextField(default="")  # A person's or a chat's id is blanked along with the rest.
    fingerprint = models.CharField(max_length=64, default="", db_index=True)  # Still answers "was this id erased?".
    keep_replies = models.BooleanField(default=False)
    reference = models.CharField(max_length=64, default="")  # A ticket number.
    state = models.CharField(max_length=16, choices=State, default=State.REQUESTED, db_index=True)
    counts = models.JSONField(default=dict)
    left_ids = models.JSONField(default=list)  # Other memories that held the words. See recall.erasure.leftovers.
    elsewhere = models.JSONField(null=True)  # The subject's ids that other agents still have.
    requested_by = models.CharField(max_length=200)
    requested_at = models.DateTimeField(default=timezone.now)
    decided_by = models.CharField(max_length=200, default="")
    clear_at = models.DateTimeField(null=True)  # When the files are to be cleared of its rows.
    finished_at = models.DateTimeField(null=True)

    @staticmethod
    def fingerprint_of(subject: str) -> str:
        return salted_hmac("erasure", subject.lower(), algorithm="sha256").hexdigest()

    @property
    def running(self) -> bool:
        return self.state in (self.State.ERASING, self.State.PURGING)


class Requested(models.Model):
    """A memory that a forget request is about."""

    erasure = models.ForeignKey(Erasure, models.CASCADE, related_name="requested")
    observation = models.ForeignKey(Observation, models.CASCADE, related_name="requests")
    hides = models.BooleanField(default=False)  # Whether it is kept from recall for this request's sake.


class ErasureMark(models.Model):
    """A hash of something erased, which keeps an import or a late retry from bringing it back."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="erasure_marks", db_index=False)
    digest = models.CharField(max_length=32)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "digest"], name="marked_once")]

    @staticmethod
    def by_key(session_key: str, person: str, key: str) -> str:
        return _digest("key", session_key, person, key)

    @staticmethod
    def by_words(session_key: str, key: str, content: str) -> str:
        """Knows a message in a file that gives its id, but neither its sender nor its exact time."""
        return _digest("words", session_key, key, content)

    @staticmethod
    def by_content(content: str, at: datetime) -> str:
        return _digest("content", content, str(int(at.timestamp())))

    @staticmethod
    def by_session(key: str, started_at: datetime) -> str:
        """Stops a turn that was in flight when its session was erased. A new session on that key is not affected."""
        return _digest("session", key, str(started_at.timestamp()))


def _digest(*parts: str) -> str:
    return hashlib.blake2b("\0".join(parts).encode(), digest_size=16).hexdigest()
