"""The four roles. Each may do all that the one before it may."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.models import AnonymousUser, Group, User
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.db.models import IntegerChoices
from django.http import HttpRequest, HttpResponseBase
from django.utils.cache import add_never_cache_headers
from django_htmx.http import HttpResponseClientRefresh
from django_htmx.middleware import HtmxDetails


class Role(IntegerChoices):
    GUEST = 1
    SUPPORT = 2
    OPERATOR = 3
    ADMIN = 4


class Request(HttpRequest):
    """What a view behind `requires` gets."""

    user: User
    role: Role
    htmx: HtmxDetails


View = Callable[..., HttpResponseBase]


def role_of(user: User | AnonymousUser) -> Role | None:
    if not user.is_active:
        return None
    if user.is_superuser:
        return Role.ADMIN
    groups = {group.name for group in user.groups.all()}
    return max((role for role in Role if role.label in groups), default=Role.GUEST)


def assign(user: User, role: Role) -> None:
    user.groups.set([Group.objects.get_or_create(name=role.label)[0]])
    user.is_superuser = role == Role.ADMIN
    user.save()


def requires(role: Role) -> Callable[[View], View]:
    def guard(view: View) -> View:
        @wraps(view)
        def guarded(request: Request, *args: Any, **kwargs: Any) -> HttpResponseBase:
            if (held := role_of(request.user)) is None:
                return HttpResponseClientRefresh() if request.htmx else redirect_to_login(request.get_full_path())
            request.role = held
            if held < role:
                raise PermissionDenied(f"This needs the {role.label} role.")
            response = view(request, *args, **kwargs)
            add_never_cache_headers(response)
            return response

        guarded.required_role = role  # type: ignore[attr-defined]
        return guarded

    return guard
