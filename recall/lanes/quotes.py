import textwrap

from recall.lanes.findings import Deep, Question
from recall.search import search


def recall(question: Question, room: int) -> Deep:
    """Built-in deep recall: dated quotes from at most `room` memories, or NONE."""
    policy = question.policy
    ranking = search(question.scope, question.text, at=question.at, zone=policy.zone, deep=True)
    sources = ranking.worthy[: min(room, 1)]
    quotes = [f"{hit.observation.at.astimezone(policy.zone):%Y-%m-%d}: “{hit.snippet}”" for hit in sources]
    return Deep(textwrap.shorten(" ".join(quotes), policy.max_summary_chars), sources, ranking=ranking)
