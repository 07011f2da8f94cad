"""An audience: each visitor through a guest link is a user of their own, until the link ends."""

import secrets

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from memoryconsole.models import SignInLink

MOST_PER_LINK = 2000


def admit(link: SignInLink) -> User | None:
    with transaction.atomic():
        if link.guests.count() >= MOST_PER_LINK:
            return None
        guest = User.objects.create_user(f"guest-{secrets.token_hex(5)}")
        link.guests.add(guest)
    return guest


def end(link: SignInLink) -> None:
    with transaction.atomic():
        link.guests.all().delete()
        link.delete()


def end_expired() -> None:
    for link in SignInLink.objects.filter(expires_at__lte=timezone.now()):
        end(link)
