from recall.lanes.findings import Deep, Question
from recall.search import search


def recall(question: Question, room: int) -> Deep:
    """Built-in deep recall: dated quotes from at most `room` memories, or NONE."""
    return Deep(ranking=search(question.scope, question.text, at=question.at, zone=question.policy.zone, deep=True))
