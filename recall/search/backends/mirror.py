"""What both databases' catalogues share: staying in step with an agent's policy, and picking postings."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from policies.batches import batches
from policies.models import Agent
from policies.prepared import Prepared, given
from recall.models import Session
from recall.search.arrays import distinct
from recall.search.backends import Postings
from recall.search.backends.catalogue import Catalogue, View

NEWEST = 1000  # How many of a common term's passages go to the ranker.
_POLICY = Prepared(Agent.objects.filter(pk=given("agent")).values("version", "policy_digest"))


class Mirror(ABC):
    """One agent's catalogue, and the words that its views ask for."""

    def __init__(self, agent: int) -> None:
        self.agent, self.lock = agent, threading.Lock()
        self.start(Catalogue(0))

    def start(self, catalogue: Catalogue) -> None:
        self.catalogue, self._shelves_checked = catalogue, 0
        self._policy: object = None

    def mark_denied(self) -> None:
        """Chats are denied by the policy alone, so a shelf is checked when it is new and when the policy changes."""
        policy, count = _POLICY.rows(agent=self.agent), len(self.catalogue.members)
        shelves = self.catalogue.shelves[self._shelves_checked if policy == self._policy else 0 : count]
        if len(shelves):
            denied = Session.objects.filter(chat__denied=True).values_list("pk", flat=True)
            found = [pk for some in batches(shelves["session_id"].tolist()) for pk in denied.filter(pk__in=some)]
            shelves["denied"] = np.isin(shelves["session_id"], found)
        self._policy, self._shelves_checked = policy, count

    @abstractmethod
    def holders(self, view: View, term: str) -> np.ndarray:
        """The places, in order, of the agent's passages that hold a term."""

    @abstractmethod
    def terms(self, view: View, places: np.ndarray) -> list[str]: ...

    def postings(self, view: View, terms: Sequence[str]) -> list[Postings]:
        lists = [self.holders(view, term) for term in terms]
        if view.listed:
            lists = [_both(*sorted((view.places, places), key=len)) for places in lists]
        # A common term gives its newest passages, and those older ones that a rarer term brings in anyway.
        rare = [places for places in lists if 0 < len(places) <= NEWEST]
        common = sorted((places for places in lists if len(places) > NEWEST), key=len)
        if len(common) > 1:
            rare.append(_both(common[0][-20 * NEWEST :], common[1])[-NEWEST:])
        others = distinct(np.concatenate(rare)) if rare and common else np.empty(0, np.int32)
        found = []
        for places in lists:
            kept = places[-NEWEST:]
            if len(places) > NEWEST:
                kept = np.concatenate([_both(others[others < kept[0]], places), kept])
            seen = kept.astype(np.int64) if view.listed else view.visible(kept.astype(np.int64))
            found.append(Postings(seen, len(places) * len(seen) / max(len(kept), 1)))
        return found


def _both(few: np.ndarray, many: np.ndarray) -> np.ndarray:
    return few[many.take(many.searchsorted(few), mode="clip") == few]
