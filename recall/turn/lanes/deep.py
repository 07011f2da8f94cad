"""Deep recall: by a sub-agent if a model is configured, else by the built-in search."""

from recall import llm
from recall.turn.lanes import subagent
from recall.turn.lanes.findings import Deep, Question

CLOSE = 0.9  # A further memory is part of the answer if it scores this share of the first. The others are pointers.


def recall(question: Question, room: int) -> Deep:
    if question.use_model and (endpoint := llm.configured(question.policy.model)):
        return subagent.recall(question, room, endpoint)
    worthy = question.ranking.worthy[:room] if question.ranking.answers else []
    return Deep(sources=[hit for hit in worthy if hit.score >= CLOSE * worthy[0].score])
