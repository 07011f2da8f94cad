"""Deep recall: by a sub-agent if a model is configured, else by the built-in search."""

from recall import llm
from recall.turn.lanes import quotes, subagent
from recall.turn.lanes.findings import Deep, Question


def recall(question: Question, room: int) -> Deep:
    if question.use_model and (endpoint := llm.configured(question.policy.model)):
        return subagent.recall(question, room, endpoint)
    return quotes.recall(question, room)
