"""The entries of the allowed, denied and shadow lists: their labels, and the chats that they match."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from django.db.models import Count, F, Window
from django.db.models.functions import RowNumber

from policies.agents import batches
from policies.chats import ResolvedChat
from policies.models import Agent, Chat, ListEntry
from policies.policy import Policy


def label(agent: Agent, field: str, labels: Mapping[str, str]) -> None:
    """Set labels, by id. They decide nothing, so they need no draft."""
    keyed = {entry.lower(): text for entry, text in labels.items()}
    ListEntry.objects.bulk_create(
        [ListEntry(agent=agent, field=field, key=key, label=text) for key, text in keyed.items()],
        update_conflicts=True,
        unique_fields=["agent", "field", "key"],
        update_fields=["label"],
    )


def matched(agent: Agent, keys: Iterable[str]) -> set[str]:
    """Those of the lower-case ids that match a chat."""
    names = agent.chat_names.values_list("name", flat=True)
    return {name for batch in batches(keys) for name in names.filter(name__in=batch)}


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


def types_named(agent: Agent, keys: Iterable[str]) -> Counter[str]:
    """How many chats of each type the lower-case ids match."""
    chats = agent.chat_names.values_list("chat", "chat__type")
    return Counter({pk: kind for batch in batches(keys) for pk, kind in chats.filter(name__in=batch)}.values())


def named_loosely(agent: Agent, keys: Iterable[str]) -> list[ResolvedChat]:
    """The chats that the lower-case ids match by something other than their whole id."""
    names = agent.chat_names.exclude(name=F("chat__chat_id"))
    rows = names.values_list(*(f"chat__{field}" for field in ResolvedChat._fields))
    return [ResolvedChat(*row) for batch in batches(keys) for row in rows.filter(name__in=batch)]


def on_both(policy: Policy) -> frozenset[str]:
    return policy.allowed & policy.denied
