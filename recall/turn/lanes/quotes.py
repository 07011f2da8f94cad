"""Built-in deep recall, which needs no language model."""

from recall.search import search
from recall.turn.lanes.findings import Deep, Question

CLOSE = 0.8  # A further memory is quoted only if it scores this share of the first. The others become pointers.


def recall(question: Question, room: int) -> Deep:
    """Dated quotes from at most `room` memories, or NONE."""
    policy = question.policy
    ranking = search(question.scope, question.text, at=question.at, zone=policy.zone, limit=max(room, 10), deep=True)
    worthy = ranking.worthy[:room]
    return Deep(sources=[hit for hit in worthy if hit.score >= CLOSE * worthy[0].score], ranking=ranking)
