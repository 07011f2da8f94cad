import hashlib
from datetime import datetime

from django.db import models

from policies.models import Agent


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
    def by_content(content: str, at: datetime) -> str:
        return _digest("content", content, str(int(at.timestamp())))


def _digest(*parts: str) -> str:
    return hashlib.blake2b("\0".join(parts).encode(), digest_size=16).hexdigest()
