"""Finding the sentence that support means by a few words."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np
from django.db.models import Q, QuerySet

from recall.models import Observation
from recall.search import embedding
from recall.store import index
from recall.text.sentences import spans
from recall.text.words import keywords, split, terms

NEWEST = 40  # Of the memories that hold the words, so many are read.
PART = 0.8  # What holding all of the words would count for, beside a cosine.
STEM, ENDING = 5, 3  # Terms are alike if they share a stem this long, and one has an ending of at most that.


@dataclass(frozen=True)
class Mention:
    memory: Observation
    text: str

    @cached_property
    def tells(self) -> bool:
        """A question about something, or a complaint that it was forgotten, holds the words but not the fact."""
        return not self.memory.is_message or not self.text.endswith(("?", "？", "؟"))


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

    def closest(self, memories: Iterable[tuple[Observation, str]]) -> list[tuple[float, Mention]]:
        """The sentences of these texts, each with how near it comes from 0 to 1, by meaning or by some of the words."""
        found = [Mention(memory, text[start:stop]) for memory, text in memories for start, stop in spans(text)[:4]]
        near = np.array([self.share_in(each.text) * PART for each in found])
        if found and embedding.understands(self.text):
            wanted, *theirs = embedding.embed([self.text, *(each.text for each in found)])
            near = np.maximum(near, np.array(theirs) @ wanted)
        return sorted(zip(near.tolist(), found, strict=True), key=lambda each: -each[0])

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


def _alike(first: str, second: str) -> bool:
    short, long = sorted((first, second), key=len)
    return short == long or (len(short) >= STEM and len(long) - len(short) <= ENDING and long.startswith(short))
