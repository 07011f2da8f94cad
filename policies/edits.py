"""Changes to a policy as values: an edit that is yet to be made, and the difference between two policies."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from policies.agents import LISTS
from policies.policy import Policy


@dataclass(frozen=True)
class Difference:
    field: str
    before: Any
    after: Any
    added: Sequence[str] = ()  # Only for a list.
    removed: Sequence[str] = ()

    @property
    def title(self) -> str:
        return Policy.model_fields[self.field].title or self.field


def differences(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[Difference]:
    """The fields that differ between two policies' values. In a list, order and letter case do not count."""
    found = []
    for name, described in Policy.model_fields.items():
        old, new = before.get(name, described.default), after.get(name, described.default)
        if old == new:
            continue
        if not isinstance(new, list | tuple):
            found.append(Difference(name, old, new))
            continue
        added, removed = without(new, old), without(old, new)
        if added or removed:
            found.append(Difference(name, old, new, added, removed))
    return found


def without(entries: Iterable[str], unwanted: Iterable[str]) -> list[str]:
    keys = {*map(str.lower, unwanted)}
    return [entry for entry in entries if entry.lower() not in keys]


@dataclass(frozen=True)
class Edit:
    """New values, and entries to add to and remove from the lists. It can be applied to any version."""

    values: dict[str, Any] = field(default_factory=dict)
    added: dict[str, list[str]] = field(default_factory=dict)
    removed: dict[str, list[str]] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.values or any(self.added.values()) or any(self.removed.values()))

    @classmethod
    def between(cls, before: Policy, after: Policy) -> "Edit":
        edit = cls()
        for each in differences(before.model_dump(), after.model_dump()):
            if each.field in (*LISTS, "allowed_chat_types"):
                edit.added[each.field], edit.removed[each.field] = list(each.added), list(each.removed)
            else:
                edit.values[each.field] = each.after
        return edit

    def changes(self, policy: Policy) -> dict[str, Any]:
        """The fields to publish, to make this edit to `policy`."""
        lists = {
            name: [*without(getattr(policy, name), self.removed.get(name, ())), *self.added.get(name, ())]
            for name in {*self.added, *self.removed}
        }
        return self.values | lists

    def applied(self, policy: Policy) -> Policy:
        """Raises pydantic.ValidationError."""
        return policy.changed(**self.changes(policy)) if self else policy
