"""One-time sign-in links."""

import secrets
from datetime import timedelta

from django.conf import settings
from django.contrib.auth.models import User
from django.urls import reverse
from django.utils import timezone

from memoryconsole.access.roles import Role, assign
from memoryconsole.models import SignInLink, digest_of


def first_admin() -> User:
    """The longest-standing admin, who is made, without a password, if there is none."""
    if not (admin := User.objects.filter(is_superuser=True, is_active=True).order_by("pk").first()):
        taken = User.objects.filter(username="admin").exists()
        admin = User.objects.create_user(f"admin-{secrets.token_hex(2)}" if taken else "admin")
        assign(admin, Role.ADMIN)
    return admin


def sign_in_path(user: User | None, lifetime: timedelta = timedelta(hours=24)) -> str:
    token = secrets.token_urlsafe(24)
    SignInLink.objects.create(digest=digest_of(token), user=user, expires_at=timezone.now() + lifetime)
    return reverse("sign_in_link", args=[token])


def remember_server_url(url: str) -> None:
    (settings.DATA_DIR / "url").write_text(url)


def server_url() -> str:
    """Where the server last listened."""
    file = settings.DATA_DIR / "url"
    return file.read_text() if file.exists() else "http://127.0.0.1:8000"
