"""Built-in deep recall, which needs no language model."""

from recall.lanes.findings import Deep, Question
from recall.search import search, snippets
from recall.search.results import Hit

SHORTEST = 70  # A quote cut to fewer characters than this says too little.
CLOSE = 0.8  # A further memory is quoted only if it scores this share of the first. The others become pointers.


def recall(question: Question, room: int) -> Deep:
    """Dated quotes from at most `room` memories, or NONE."""
    policy = question.policy
    ranking = search(question.scope, question.text, at=question.at, zone=policy.zone, limit=max(room, 10), deep=True)
    quotes: list[str] = []
    sources: list[Hit] = []
    left = policy.max_summary_chars
    for hit in ranking.worthy[:room]:
        lead = f"{hit.observation.at.astimezone(policy.zone):%Y-%m-%d}"
        lead += f" {_who(hit)}: " if policy.max_summary_chars >= 2 * SHORTEST else ": "
        width = left - len(lead) - 2
        if sources and (hit.score < CLOSE * sources[0].score or width < min(SHORTEST, len(hit.snippet))):
            break
        quotes.append(f"{lead}“{snippets.of(hit, width)}”")
        sources.append(hit)
        left -= len(quotes[-1]) + 1
    return Deep(" ".join(quotes), sources, ranking=ranking)


def _who(hit: Hit) -> str:
    memory = hit.observation
    return " ".join(memory.speaker[:24].split()) or (memory.role if memory.is_message else "note")
