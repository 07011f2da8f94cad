"""Echoes follow their source: out of recall while it is muted, and for good once it is edited."""

from collections.abc import Collection, Iterable, Sequence
from functools import cache

from django.db import transaction
from django.db.models import Q

from policies.batches import batches
from recall.models import MESSAGE_TYPES, Observation, Passage
from recall.store import echoes, index
from recall.text import words

_REPLY = MESSAGE_TYPES["assistant"]


def mute(source_ids: Sequence[int]) -> None:
    _hide(echoes.of(source_ids))


def edit(source: Observation, text: str) -> None:
    """Call it while the source still has its old text and vectors."""
    if words.split(text) != words.split(f"{source.title}\n{source.content}"):
        _hide(echoes.of([source.pk], edit=text))


def unmute(source: Observation) -> None:
    """Bring its echoes back, less those of its earlier texts and those that go with another source too."""
    followers = source.echoes.filter(stored_at__gte=source.edited_at) if source.edited_at else source.echoes.all()
    ids = list(followers.values_list("pk", flat=True))
    _set(ids, echo_of=None)
    for some in batches(ids):
        arrive(Observation.objects.filter(pk__in=some).order_by("pk"))


def arrive(memories: Iterable[Observation]) -> Collection[int]:
    """Hide those of these stored memories that are echoes of what is out of recall, and say which."""
    # A reply that has a source and is not muted was brought back by an operator.
    found = echoes.sources(each for each in memories if each.type == _REPLY and not (each.muted or each.echo_of_id))
    _hide(found)
    return found


def arrive_in_bulk(memories: Iterable[Observation]) -> None:
    worth_a_look = cache(echoes.may_have_sources)
    arrive(each for each in memories if each.type == _REPLY and worth_a_look(each.agent_id, each.pool))


def embedded(passage_ids: Sequence[int]) -> None:
    """Look again now that these passages have vectors, for a reply that repeats its source in other words."""
    owners = Observation.objects.filter(pk__in=Passage.objects.filter(pk__in=passage_ids).values("observation"))
    memories = list(owners.filter(Q(type=_REPLY) | Q(muted=True), echo_of=None))
    _hide(echoes.of(each.pk for each in memories if each.muted))
    arrive(memories)


def _hide(found: dict[int, int]) -> None:
    for source in set(found.values()):
        with transaction.atomic():
            # Locked, so that it cannot be erased before its echoes name it.
            if not Observation.objects.select_for_update(no_key=True).filter(pk=source).exists():
                continue
            for some in batches(pk for pk in found if found[pk] == source):
                shown = Observation.objects.filter(pk__in=some, muted=False, echo_of=None)
                _set(list(shown.values_list("pk", flat=True)), echo_of=source)


def _set(ids: list[int], *, echo_of: int | None) -> None:
    for some in batches(ids):
        Observation.objects.filter(pk__in=some).update(muted=bool(echo_of), echo_of=echo_of)
        index.set_muted(some, bool(echo_of))
