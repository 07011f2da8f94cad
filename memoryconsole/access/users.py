"""The users who have a name of their own. Each change to one is logged."""

from itertools import count

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet

from memoryconsole.access import guests
from memoryconsole.access.roles import Role, assign, role_of
from memoryconsole.models import Activity, SignInLink

REMOVED = "Removed a user"


def members() -> QuerySet[User]:
    """All but the visitors who came by a guest link."""
    return User.objects.filter(admitted_by=None)


def named(name: str) -> User | None:
    """In any letter case, which SQLite compares only in ASCII. An older store may have two, and the exact one wins."""
    alike = [user for user in members() if user.username.casefold() == name.casefold()]
    return min(alike, key=lambda user: user.username != name, default=None)


def first_admin() -> User:
    """The longest-standing admin, who is made, without a password, if there is none."""
    if admin := User.objects.filter(is_superuser=True, is_active=True).order_by("pk").first():
        return admin
    names = ("admin" if number == 1 else f"admin-{number}" for number in count(1))
    return add(next(name for name in names if not named(name)), Role.ADMIN, by=None)


@transaction.atomic
def add(name: str, role: Role, *, by: User | None) -> User:
    user = User.objects.create_user(name)
    assign(user, role)
    Activity.log(by or "command line", "Added a user", detail=f"{user}, {role.label}")
    return user


@transaction.atomic
def change_role(user: User, role: Role, *, by: User) -> None:
    if role != role_of(user):
        _end_links_made_by(user)
        assign(user, role)
        Activity.log(by, "Changed a role", detail=f"{user}, {role.label}")


@transaction.atomic
def remove(user: User, *, by: User) -> None:
    _end_links_made_by(user)
    user.delete()
    Activity.log(by, REMOVED, detail=user.username)


def _end_links_made_by(user: User) -> None:
    """Whoever stops being an admin may have kept a copy."""
    for link in SignInLink.objects.filter(made_by=user):
        guests.end(link)
