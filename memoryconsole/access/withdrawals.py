"""Access that has been taken away, read from one store and applied to a backup, so that a restore gives none back."""

from dataclasses import dataclass
from typing import Any

from django.contrib.auth.models import User

from memoryconsole.access import users
from memoryconsole.access.roles import Role, assign, role_of
from memoryconsole.models import Activity, ApiKey


@dataclass(frozen=True)
class Withdrawals:
    revoked_keys: list[dict[str, Any]]
    removals: list[dict[str, Any]]
    members: list[tuple[User, Role | None]]

    @classmethod
    def read(cls) -> "Withdrawals":
        return cls(
            [_without_id(key) for key in ApiKey.objects.exclude(revoked_at=None).values()],
            [_without_id(line) for line in Activity.objects.filter(action=users.REMOVED).values()],
            [(user, role_of(user)) for user in users.members()],
        )

    def apply(self) -> None:
        """What the backup does not know is noted in it too, for the next restore."""
        for key in self.revoked_keys:
            ApiKey.objects.update_or_create(key, digest=key["digest"])
        for line in self.removals:
            User.objects.filter(username=line["detail"], date_joined__lt=line["at"]).delete()
            Activity.objects.get_or_create(**line)
        for now, role in self.members:
            if then := User.objects.filter(username=now.username, date_joined=now.date_joined).first():
                then.password, then.is_active = now.password, now.is_active
                assign(then, role or Role.GUEST)


def _without_id(row: Any) -> dict[str, Any]:
    return {name: value for name, value in row.items() if name != "id"}
