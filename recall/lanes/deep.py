from recall.lanes import quotes
from recall.lanes.findings import Deep, Question


def recall(question: Question, room: int) -> Deep:
    return quotes.recall(question, room)
