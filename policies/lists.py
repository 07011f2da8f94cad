"""The entries of the allowed, denied and shadow lists: their labels, and the chats that they match."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from django.db.models import Count, F, Window
from django.db.models.functions import RowNumber

from policies.batches import batches
from policies.chats import ResolvedChat
from policies.models import Agent, Chat, ListEntry
from policies.policy import Policy


def labels(agent: Agent, field: str) -> dict[str, str]:
    """By lower-case id."""
    return dict(agent.entries.filter(field=field).exclude(label="").values_list("key", "label"))


def label(agent: Agent, field: str, labels: Mapping[str, str]) -> None:
    """Set labels, by id. They decide nothing, so they are no part of a version."""
    keyed = {entry.lower(): text for entry, text in labels.items()}
    ListEntry.objects.bulk_create(
        [ListEntry(agent=agent, field=field, key=key, label=text) for key, text in keyed.items()],
        update_conflicts=True,
        unique_fields=["agent", "field", "key"],
        update_fields=["label"],
    )


class Coverage(NamedTuple):
    keys: set[str]  # The ids that match a chat.
    types: Counter[str]  # How many chats of each type are matched.


def coverage(agent: Agent, keys: Iterable[str]) -> Coverage:
    """What a whole list of lower-case ids matches."""
    names = agent.chat_names.values_list("name", "chat_id", "chat__type")
    rows = [row for batch in batches(keys) for row in names.filter(name__in=batch)]
    return Coverage({name for name, _, _ in rows}, Counter({pk: kind for _, pk, kind in rows}.values()))


def matches(agent: Agent, keys: Iterable[str], most: int = 3) -> dict[str, tuple[int, list[Chat]]]:
    """For each of a few lower-case ids, how many chats it matches, and the first of them."""
    names = agent.chat_names.filter(name__in=keys).annotate(
        place=Window(RowNumber(), partition_by="name", order_by="chat"), total=Window(Count("pk"), partition_by="name")
    )
    chats, totals = defaultdict(list), {}
    for each in names.filter(place__lte=most).select_related("chat"):
        chats[each.name].append(each.chat)
        totals[each.name] = each.total
    return {key: (totals[key], chats[key]) for key in chats}


def chats_named(agent: Agent, keys: Iterable[str]) -> set[int]:
    """The row ids of the chats that any of the lower-case ids matches."""
    chats = agent.chat_names.values_list("chat_id", flat=True)
    return {pk for batch in batches(keys) for pk in chats.filter(name__in=batch)}


def named_loosely(agent: Agent, keys: Iterable[str]) -> list[ResolvedChat]:
    """The chats that the lower-case ids match by something other than their whole id."""
    names = agent.chat_names.exclude(name=F("chat__chat_id"))
    rows = names.values_list(*(f"chat__{field}" for field in ResolvedChat._fields))
    return [ResolvedChat(*row) for batch in batches(keys) for row in rows.filter(name__in=batch)]


def on_both(policy: Policy) -> frozenset[str]:
    return policy.allowed & policy.denied
