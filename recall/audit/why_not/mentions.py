"""Finding the sentence that support means by a few words."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np
from django.db.models import Q, QuerySet

from recall.models import Observation
from recall.search import embedding, fitted, wants
from recall.search.classifier import SENTENCES, grams, unit
from recall.search.labels import KINDS
from recall.store import index
from recall.text.sentences import spans
from recall.text.words import keywords, split, terms

NEWEST = 40  # Of the memories that hold the words, so many are read.
DOUBT, SURE = 0.35, 0.8  # Chances, by the wording of a sentence.
CLOSE = 0.45  # The cosine, or the weighted share of the words, from which a sentence says the same.
PART = 0.8  # What holding all of the words would count for, beside a cosine.
STEM, ENDING = 5, 3  # Terms are alike if they share a stem this long, and one has an ending of at most that.


@dataclass(frozen=True)
class Mention:
    memory: Observation
    text: str

    @cached_property
    def tells(self) -> bool:
        """A question about something, or a complaint that it was forgotten, holds the words but not the fact."""
        if not self.memory.is_message:
            return True
        if self.text.endswith(("?", "？", "؟")):
            kinds = SENTENCES.chances([grams(self.text)], None)
            return bool(sum(kinds[name][0] for name in KINDS) > SURE)
        asked = wants.of(self.text, None)
        if self.memory.role == "assistant":
            return asked.unknown < DOUBT
        return asked.past + asked.forget_figure + asked.forget_last + asked.forget_topic < DOUBT


class Words:
    """Support seldom has the exact words, so "allergy" must find "allergic"."""

    def __init__(self, text: str) -> None:
        self.text, self.terms = text, list(keywords(split(text)))[: index.MAX_WORDS]

    def share_in(self, text: str) -> float:
        if not self.terms:
            return self.text.casefold() in text.casefold()
        held = terms(split(text))
        return sum(any(_alike(wanted, term) for term in held) for wanted in self.terms) / len(self.terms)

    def mention(self, memory: Observation, text: str) -> Mention | None:
        """The sentence of `text` that says most about the words, if it holds them all along with the title."""
        if self.share_in(f"{memory.title} {text}") < 1:
            return None
        shares = {text[start:stop]: self.share_in(text[start:stop]) for start, stop in spans(text)}
        most = max(shares.values())
        best = [Mention(memory, sentence) for sentence, share in shares.items() if share == most][:NEWEST]
        return next((each for each in best if each.tells), best[0])

    def closest(self, found: list[Mention]) -> Mention | None:
        """The sentence that says this in other words, if one clearly does. A search's scores cannot tell."""
        near = np.array([self.share_in(each.text) * PART for each in found])
        if found and embedding.understands(self.text) and (centre := fitted.meaning().get("centre")) is not None:
            vectors = unit(embedding.embed([self.text, *(each.text for each in found)]) - centre)
            near = np.maximum(near, vectors[1:] @ vectors[0])
        return found[near.argmax()] if found and near.max() >= CLOSE else None

    def as_they_stood(self, memories: Iterable[Observation], moment: datetime) -> list[Mention]:
        return list(filter(None, (self.mention(memory, memory.text_at(moment)) for memory in memories)))

    def holders(self, memories: QuerySet[Observation], *, loosely: bool = True) -> list[Observation]:
        """Those that may hold the words or once have, newest first. `loosely` reads them all."""
        found = [index.containing(memories, self.text)]
        if loosely and self.terms:
            stems = [term[: max(STEM, len(term) - ENDING)] for term in self.terms]
            found.append(memories.filter(*(Q(content__icontains=stem) for stem in stems)))
            found.append(memories.filter(edited_at__isnull=False))
        ids = {pk for some in found for pk in some.order_by("-pk").values_list("pk", flat=True)[:NEWEST]}
        return list(Observation.objects.filter(pk__in=ids).select_related("agent", "session__chat").order_by("-pk"))

    def edited_away(self, memories: Iterable[Observation], before: datetime) -> Iterator[tuple[Mention, datetime]]:
        for memory in (each for each in memories if each.edited_at):
            for revision in memory.revisions.filter(replaced_at__lte=before).order_by("-pk")[:NEWEST]:
                if found := self.mention(memory, revision.content):
                    yield found, revision.replaced_at


def joined(texts: list[str]) -> str:
    """Spans of one memory as one quotation, less those that another holds."""
    unique = list(dict.fromkeys(texts))
    return " … ".join(text for text in unique if sum(text in other for other in unique) == 1)


def _alike(first: str, second: str) -> bool:
    short, long = sorted((first, second), key=len)
    return short == long or (len(short) >= STEM and len(long) - len(short) <= ENDING and long.startswith(short))
