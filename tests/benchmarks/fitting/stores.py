"""Stores that live in memory only, behind the same reader as real ones."""

from dataclasses import dataclass
from datetime import datetime
from functools import cache
from types import SimpleNamespace

import numpy as np

from recall.models import MESSAGE_TYPES
from recall.search import embedding
from recall.search.backends import Postings
from recall.search.backends.catalogue import Catalogue, View
from recall.store import passages
from recall.store.passages import Trait
from recall.store.scope import Scope


@dataclass(frozen=True)
class Said:
    id: str
    session: str
    role: str  # Or "note".
    at: datetime
    text: str
    speaker: str = ""
    more: tuple[str, ...] = ()  # Further passages, which make it a long message.


@dataclass
class Case:
    kind: str
    store: list[Said]
    question: str
    at: datetime
    evidence: list[str]  # Empty if nothing should be injected.


@cache
def _rows(role, speaker, text):
    blank = {
        "pk": 0,
        "agent_id": 1,
        "session_id": 0,
        "realm": "",
        "pool": "",
        "private": True,
        "muted": False,
        "title": "",
    }
    kind = MESSAGE_TYPES.get(role, "decision")
    return list(
        passages.rows(
            SimpleNamespace(**blank, type=kind, speaker=speaker, content=text, at=datetime.now().astimezone())
        )
    )


def reader(messages):
    """A view of these messages. An observation's id is its place in the list."""
    sessions, table, texts, lists = {}, [], [], {}
    for number, said in enumerate(messages):
        session = sessions.setdefault(said.session, len(sessions) + 1)
        for part, text in enumerate((said.text, *said.more)):
            for row in _rows(said.role, said.speaker, text):
                traits = row.traits | Trait.PART * bool(said.more) | Trait.CONTINUES * bool(part)
                if part:  # These are borrowed from people's talk, and an assistant does not speak of itself.
                    traits &= ~(Trait.FIRST_PERSON | Trait.TIME | Trait.PAST)
                for term in row.terms.split():
                    lists.setdefault(term, []).append(len(table))
                place = (len(table) + 1, number, session, 0, 0, int(said.at.timestamp()))
                table.append((*place, row.speaker, traits, row.start, row.stop, row.length))
                texts.append(text[row.start : row.stop])
    catalogue = Catalogue(embedding.dimensions())
    catalogue.append(np.array(table, np.int64))
    catalogue.set_vectors(np.arange(len(table)), embedding.quantise(embedding.of_passages(texts)))

    def look_up(view, terms):
        return [Postings(np.array(lists.get(term, []), np.int64), len(lists.get(term, []))) for term in terms]

    return View(catalogue, Scope(1, all_private=True), look_up)
