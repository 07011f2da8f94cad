"""What the lanes hand to the turn."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from policies.policy import Policy
from recall.search.query import Asker
from recall.search.results import Hit, Ranking
from recall.store.past import NOW, Past
from recall.store.scope import Scope

Step = dict[str, Any]  # Plain JSON, with a "kind".


@dataclass(frozen=True)
class Question:
    text: str
    at: datetime
    agent: str
    policy: Policy
    scope: Scope
    asker: Asker = field(default_factory=Asker)
    past: Past = NOW
    use_model: bool = True
    on_step: Callable[[Step], None] | None = None  # Hears each step of a sub-agent as it happens.
    started: float = field(default_factory=time.monotonic)  # The deadline counts from here.
    ranking: Ranking = field(default_factory=Ranking)  # The turn's own search, once it has run.


@dataclass(frozen=True)
class Intent:
    found: bool
    why: str  # In plain words, for the inspector.


@dataclass
class Deep:
    """A deep recall's answer: a summary with its sources, NONE (no summary), or a failure."""

    summary: str = ""
    sources: list[Hit] = field(default_factory=list)
    failure: str = ""  # For the record; it never reaches the model.
    declined: bool = False  # A model read the best hits and answered NONE.
    steps: list[Step] = field(default_factory=list)
    consulted: list[Hit] = field(default_factory=list)  # Every memory whose words may be in `steps`.
