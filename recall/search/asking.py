"""A question's head start: it is being embedded while its scope is still being read."""

from concurrent.futures import Future
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from recall.search import embedding
from recall.search.query import Query, parse

_last_speakers: dict[int, set[int]] = {}  # By agent, as codes.
forget = _last_speakers.clear


class Asking:
    """Speakers' names are left out of a question, and only the scope knows them. So it guesses the last ones seen."""

    query: Query
    vector: Future[np.ndarray] | None

    def __init__(self, agent: int, message: str, at: datetime, zone: ZoneInfo, *, meaning: bool = True) -> None:
        self._agent, self._given, self._meaning = agent, (message, at, zone), meaning
        self._guess = _last_speakers.get(agent, set())
        self._read(self._guess)

    def settle(self, speakers: set[int]) -> None:
        """Start again if the guess was wrong about a word of this question."""
        _last_speakers[self._agent] = speakers
        if not (speakers ^ self._guess).isdisjoint(self.query.names):
            self._read(speakers)

    def _read(self, speakers: set[int]) -> None:
        self.query = parse(*self._given, speakers)
        understood = self._meaning and embedding.understands(self.query.meaning)
        self.vector = embedding.begin(self.query.meaning) if understood else None
