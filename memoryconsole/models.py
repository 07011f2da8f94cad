import hashlib
import secrets
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.db import OperationalError, models
from django.db.models.signals import pre_save
from django.dispatch import receiver
from django.utils import timezone

from policies.prepared import Prepared, given
from recall.store import compaction


def digest_of(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


class ApiKey(models.Model):
    class Role(models.TextChoices):
        GATEWAY = "gateway"
        PROXY = "proxy"
        ADMIN = "admin"

    name = models.CharField(max_length=200)
    role = models.CharField(max_length=16, choices=Role)
    agent = models.CharField(max_length=64, default="", blank=True)  # Empty for every agent.
    digest = models.CharField(max_length=64, unique=True)
    prefix = models.CharField(max_length=16, default="")  # Enough to recognise the key by, and too little to guess it.
    created_at = models.DateTimeField(default=timezone.now)
    last_used_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"{self.name} ({self.prefix}…)" if self.prefix else self.name

    @property
    def can_be_tied(self) -> bool:
        """Whether it opens Engram's API and MCP, where a key stands for a person."""
        return self.role == self.Role.GATEWAY and bool(self.agent)

    @classmethod
    def issue(cls, name: str, role: str, agent: str = "") -> tuple["ApiKey", str]:
        """A new key and its secret, which is not kept."""
        token = f"mck_{secrets.token_hex(24)}"
        key = cls.objects.create(name=name, role=role, agent=agent.lower(), digest=digest_of(token), prefix=token[:10])
        return key, token

    @classmethod
    def portable_names(cls) -> dict[int, str]:
        """By id, a name that no key of another store has. It does not give the key away."""
        return {pk: f"x{digest_of(digest)[:16]}" for pk, digest in cls.objects.values_list("pk", "digest")}

    @classmethod
    def accept(cls, token: str) -> "ApiKey | None":
        key, now = _LIVE_KEY.first(digest=digest_of(token)), timezone.now()
        stale = key and (key.last_used_at is None or (now - key.last_used_at).total_seconds() > 60)
        if key and stale and not compaction.is_running():
            with suppress(OperationalError):  # Reads go on while nothing can be written.
                cls.objects.filter(pk=key.pk).update(last_used_at=now)
        return key


_LIVE_KEY = Prepared(ApiKey.objects.filter(digest=given("digest"), revoked_at=None))


class SignInLink(models.Model):
    """Signs `user` in once. Without a user it admits any number of guests until it expires."""

    digest = models.CharField(max_length=64, unique=True)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+")
    made_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+")
    expires_at = models.DateTimeField()
    guests = models.ManyToManyField(settings.AUTH_USER_MODEL, related_name="admitted_by")


@receiver(pre_save, sender=settings.AUTH_USER_MODEL)
def _end_links_with_the_password(instance: Any, **kwargs: Any) -> None:
    if instance.pk:
        SignInLink.objects.filter(user=instance).exclude(user__password=instance.password).delete()


class SentForm(models.Model):
    """A form that has been acted on."""

    digest = models.CharField(max_length=64, unique=True)
    led_to = models.TextField(default="")
    at = models.DateTimeField(default=timezone.now, db_index=True)


class Activity(models.Model):
    """Who did what. It never holds a memory's text."""

    at = models.DateTimeField(default=timezone.now, db_index=True)
    actor = models.CharField(max_length=200)
    action = models.CharField(max_length=64)
    agent = models.CharField(max_length=64, default="")
    detail = models.TextField(default="")

    @classmethod
    def log(cls, actor: object, action: str, *, agent: object = "", detail: str = "") -> None:
        cls.objects.create(actor=str(actor), action=action, agent=str(agent), detail=detail)
