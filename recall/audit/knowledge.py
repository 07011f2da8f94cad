"""What an agent knows about a person, and an operator's say in it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from django.db import transaction

from policies.models import Chat
from recall.erasure.subjects import Subject, written_by
from recall.models import Observation
from recall.store import capture
from recall.store.passages import sentence_key
from recall.store.scope import Scope, person_pool, pool_of
from recall.text.sentences import spans
from recall.turn import profile
from recall.turn.profile import Kind, Statement

Label = Literal["pinned", "removed"] | None


class Sentence(NamedTuple):
    memory: Observation
    text: str
    label: Label


@dataclass
class Place:
    """A person's private chats taken together, or one group with its threads. `chat` is the most recently active."""

    subject: Subject
    chat: Chat

    @property
    def pools(self) -> tuple[str, ...]:
        chat = self.chat.resolved
        return tuple(map(person_pool, self.subject.people)) if chat.private else (pool_of(chat),)

    @cached_property
    def known(self) -> dict[Kind, list[Statement]]:
        found = profile.statements(Scope(self.subject.agent.pk, pools=self.pools), self.subject.people)
        return {kind: some for kind in Kind if (some := [each for each in found if each.kind == kind])}

    @cached_property
    def removed(self) -> list[Sentence]:
        theirs = written_by(self.subject.agent, self.subject.people).filter(pool__in=self.pools, labels__isnull=False)
        return [each for memory in theirs.order_by("-pk") for each in sentences(memory) if each.label == "removed"]

    def add(self, text: str) -> Observation:
        """A pinned note, which is trusted so that no gateway can change it."""
        people, chat = self.subject.people, self.chat
        person = chat.person or chat.aliases.filter(person__in=people).latest("last_seen").person
        fields = {"type": "note", "content": text, "key": Observation.unique_key(), "pinned": True, "trusted": True}
        capture.store([note := capture.draft(chat.sessions.latest("pk"), person=person, **fields)])
        return note


def places(subject: Subject, chats: Iterable[Chat]) -> list[Place]:
    """Their private chats first, then the groups in the order given. A denied chat is no source."""
    found: dict[str, Place] = {}
    for chat in sorted(chats, key=lambda chat: not chat.resolved.private):
        if not chat.denied and (pool := pool_of(chat.resolved)):
            found.setdefault("" if chat.resolved.private else pool, Place(subject, chat))
    return list(found.values())


def sentences(memory: Observation) -> list[Sentence]:
    """Those that an operator can pin or remove. A pinned note is one line, and the agent's replies are none."""
    if not memory.person or memory.role == "assistant":
        return []
    text, labels = memory.content, memory.labels or {}
    whole = memory.pinned and (not labels or sentence_key(text) in labels)
    texts = [text] if whole else [text[start:stop] for start, stop in spans(text)]
    return [Sentence(memory, each, labels.get(sentence_key(each))) for each in texts]


def relabel(memory: Observation, key: str, label: Label, *, by: str) -> bool:
    """Whether that changed anything. Raises LookupError if the memory has no sentence with this key any more."""
    with transaction.atomic():
        current = Observation.objects.select_for_update().get(pk=memory.pk)
        sentence = {sentence_key(each.text): each for each in sentences(current)}[key]
        if sentence.label != label:
            current.corrections.create(before={"labels": current.labels}, author=by)
            profile.relabel(current, sentence.text, label)
    return sentence.label != label
