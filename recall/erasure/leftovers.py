"""What an erasure leaves that an operator may want gone too. Nothing here is erased unasked."""

from collections.abc import Collection, Iterable, Iterator
from itertools import combinations, islice

from django.db.models import QuerySet

from policies.models import Agent, Chat, PersonLink
from recall.erasure.subjects import Subject, subject_of
from recall.models import MESSAGE_TYPES, Alias, Erasure, Observation
from recall.store import index
from recall.text import repeats, sentences, words

SENTENCES = 100  # Of the newest erased memories, which are looked for in the rest.
MOST = 50


def holding(subject: Subject, own: list[int], gone: Collection[int]) -> list[int]:
    """The agent's memories, apart from `gone`, that name the person or hold most words of a sentence of `own`."""
    newest = Observation.objects.filter(pk__in=sorted(own)[-2 * SENTENCES :]).order_by("-pk")
    others = subject.agent.observations.filter(realm__in=set(newest.values_list("realm", flat=True)) or {""})
    others = others.exclude(person__in=subject.people).exclude(session__chat__in=subject.chats)
    names = Alias.objects.filter(chat__agent=subject.agent, person__in=subject.people).values_list("name", flat=True)
    told = newest.exclude(type=MESSAGE_TYPES["assistant"]).values_list("content", flat=True)
    said = (text[start:stop] for text in told for start, stop in sentences.spans(text))
    statements = islice((each for each in said if not each.endswith(("?", "？"))), SENTENCES)
    found: set[int] = set()
    for name in filter(None, set(names)):
        found.update(index.containing(others, name).order_by("-pk").values_list("pk", flat=True)[: 4 * MOST])
    for sentence in statements:
        found.update(_sharing(others, sentence))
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


def _sharing(memories: QuerySet[Observation], sentence: str) -> Iterator[int]:
    """Those with most of its telling words. The index narrows them to those with two of the three longest."""
    terms = repeats.terms(sentence)
    telling = [word for term, word in words.keywords(words.split(sentence)).items() if term in terms]
    for pair in combinations(sorted(telling, key=len)[-3:], 2):
        near = index.containing(memories, " ".join(pair)).order_by("-pk").values_list("pk", "title", "content")
        for pk, title, content in near[: 4 * MOST]:
            if 2 * len(terms & repeats.terms(f"{title} {content}")) > len(terms):
                yield pk
