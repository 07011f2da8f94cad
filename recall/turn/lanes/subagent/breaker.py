"""After time-outs in a row, a model is left alone for a while, so that turns stop waiting for it."""

import math
import threading
from dataclasses import dataclass
from time import monotonic

from policies.policy import Policy
from recall.llm import Endpoint
from recall.turn.lanes.findings import Question

_lock = threading.Lock()
_timeouts: dict[tuple[object, ...], tuple[int, float]] = {}  # How many in a row, and when the last one was.


@dataclass(frozen=True)
class Breaker:
    key: tuple[object, ...]
    policy: Policy

    def rest_left(self) -> int:
        """The seconds for which it stays open, or 0 if it is closed."""
        with _lock:
            count, last = _timeouts.get(self.key, (0, 0))
            if count < self.policy.circuit_breaker_max_timeouts:
                return 0
            if (left := last + self.policy.circuit_breaker_cooldown_ms / 1000 - monotonic()) > 0:
                return math.ceil(left)
            del _timeouts[self.key]
            return 0

    def timed_out(self) -> None:
        with _lock:
            _timeouts[self.key] = (_timeouts.get(self.key, (0, 0))[0] + 1, monotonic())

    def answered(self) -> None:
        with _lock:
            _timeouts.pop(self.key, None)


def of(question: Question, endpoint: Endpoint) -> Breaker:
    # Replaying a draft with a short deadline must not shut the model off for live chats.
    replaying = question.scope.before_id is not None
    return Breaker((question.agent, endpoint.url, endpoint.model, replaying), question.policy)
