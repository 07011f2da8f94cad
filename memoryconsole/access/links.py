"""One-time sign-in links."""

import secrets
from datetime import timedelta

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.http import HttpRequest
from django.urls import reverse
from django.utils import timezone

from memoryconsole.models import Activity, SignInLink, digest_of

USED_AT = "link_used_at"  # In the session of whoever came by a link.


@transaction.atomic
def for_user(user: User, *, by: User | None) -> str:
    """The path of a link that signs them in once. It ends their earlier ones."""
    SignInLink.objects.filter(user=user).delete()
    Activity.log(by or "command line", "Made a sign-in link", detail=user.username)
    return _new(user, by, hours=24)


@transaction.atomic
def for_guests(hours: int, *, by: User) -> str:
    Activity.log(by, "Made a guest link", detail=f"For {hours} h")
    return _new(None, by, hours)


def _new(user: User | None, by: User | None, hours: int) -> str:
    token, end = secrets.token_urlsafe(24), timezone.now() + timedelta(hours=hours)
    SignInLink.objects.create(digest=digest_of(token), user=user, made_by=by, expires_at=end)
    return reverse("sign_in_link", args=[token])


def live(digest: str) -> SignInLink | None:
    return (
        SignInLink.objects.filter(digest=digest, expires_at__gt=timezone.now()).exclude(user__is_active=False).first()
    )


def just_used(request: HttpRequest) -> bool:
    """Whether they came by a link within the hour, which stands in for a password that they have forgotten."""
    return timezone.now().timestamp() - request.session.get(USED_AT, 0) < 3600


def remember_server_url(url: str) -> None:
    (settings.DATA_DIR / "url").write_text(url)


def server_url() -> str:
    """Where the server last listened."""
    file = settings.DATA_DIR / "url"
    return file.read_text() if file.exists() else "http://127.0.0.1:8000"
