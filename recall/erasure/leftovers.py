"""What an erasure leaves that an operator may want gone too. Nothing here is erased unasked."""

from collections.abc import Collection, Iterable, Iterator
from itertools import combinations, islice

from django.db.models import Q, QuerySet

from policies.batches import batches
from policies.models import Agent, Chat, PersonLink
from recall.erasure.subjects import Subject, subject_of
from recall.models import MESSAGE_TYPES, Alias, Erasure, Observation
from recall.store import index
from recall.store.schema import schema
from recall.text import repeats, sentences, words

SENTENCES = 100  # Of the newest erased memories, which are looked for in the rest.
MOST = 50


def holding(subject: Subject, own: list[int], gone: Collection[int]) -> list[int]:
    """The agent's memories, apart from `gone`, that name the person or hold most words of a sentence of `own`."""
    newest = Observation.objects.filter(pk__in=sorted(own)[-2 * SENTENCES :]).order_by("-pk")
    others = subject.agent.observations.filter(realm__in=set(newest.values_list("realm", flat=True)) or {""})
    # A person's chats go by their name: one query repeats this many times, and they may have thousands.
    theirs = Q(session__chat__person__in=subject.people) if subject.people else Q(session__chat__in=subject.chats)
    others = others.exclude(person__in=subject.people).exclude(theirs)
    names = Alias.objects.filter(chat__agent=subject.agent, person__in=subject.people).values_list("name", flat=True)
    told = newest.exclude(type=MESSAGE_TYPES["assistant"]).values_list("content", flat=True)
    said = (text[start:stop] for text in told for start, stop in sentences.spans(text))
    statements = islice((each for each in said if not each.endswith(("?", "？"))), SENTENCES)
    found: set[int] = set()
    for name in filter(None, set(names)):
        found.update(index.containing(others, name).order_by("-pk").values_list("pk", flat=True)[: 4 * MOST])
    for some in batches(list(dict.fromkeys(statements)), 20):
        found.update(_sharing(others, some))
    return sorted(found.difference(gone))[-MOST:]


def names(subject: Subject) -> list[str]:
    """The subject's ids under which other agents know somebody, or some chat."""
    own = subject.people if subject.kind == Erasure.Kind.PERSON else [subject.name]
    return [name for name in own if elsewhere(subject.agent, subject.kind, [name])]


def elsewhere(agent: Agent, kind: str, ids: Iterable[str]) -> list[Subject]:
    """The same person or chat under other agents."""
    found: dict[tuple[object, ...], Subject] = {}
    for name in ids:
        for other in Agent.objects.filter(pk__in=_agents_with(kind, name)).exclude(pk=agent.pk).order_by("name"):
            subject = subject_of(other, kind, name)
            found.setdefault((other.pk, *subject.people), subject)
    return list(found.values())


def let_go() -> None:
    """An erasure keeps an id only for as long as another agent has it anyway."""
    for row in Erasure.objects.filter(elsewhere__isnull=False):
        kept = [name for name in row.elsewhere if elsewhere(row.agent, row.kind, [name])]
        if kept != row.elsewhere:
            Erasure.objects.filter(pk=row.pk).update(elsewhere=kept or None)


def _agents_with(kind: str, name: str) -> set[int]:
    if kind == Erasure.Kind.PERSON:
        either = {name, name.lower()}
        return {
            *Alias.objects.filter(person__in=either).values_list("chat__agent", flat=True),
            *Observation.objects.filter(person__in=either, realm="")
            .exclude(person="")
            .values_list("agent", flat=True)
            .distinct(),
            *PersonLink.objects.filter(identity__in=either).values_list("agent", flat=True),
        }
    if kind == Erasure.Kind.CHAT and not name.startswith("#"):
        return set(
            Chat.objects.filter(realm="", names__name=name).exclude(sessions=None).values_list("agent", flat=True)
        )
    return set()


def _sharing(memories: QuerySet[Observation], said: Collection[str]) -> Iterator[int]:
    """Those with most of a sentence's telling words. The index narrows them to those with two of its three longest."""
    sought, pairs = [repeats.terms(sentence) for sentence in said], set[tuple[str, str]]()
    for sentence, terms in zip(said, sought, strict=True):
        telling = {term: word for term, word in words.keywords(words.split(sentence)).items() if term in terms}
        pairs.update(combinations(sorted(telling, key=lambda term: len(telling[term]))[-3:], 2))
    holding, near = schema().holding({term for pair in pairs for term in pair}), Q(pk__in=[])
    for one, other in pairs:
        near |= Q(pk__in=memories.filter(holding[one], holding[other]).order_by("-pk").values("pk")[: 4 * MOST])
    for pk, title, content in Observation.objects.filter(near).values_list("pk", "title", "content").iterator():
        held = repeats.terms(f"{title} {content}")
        if any(len(terms) > 1 and 2 * len(terms & held) > len(terms) for terms in sought):
            yield pk
