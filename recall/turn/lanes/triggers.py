"""Trusted notes whose trigger phrases a message matches. Lexical and deterministic."""

import re
from functools import lru_cache

from policies.prepared import Prepared, given
from recall.models import Observation
from recall.search.results import Hit
from recall.store.scope import Scope
from recall.turn.lanes.findings import Question

STRONG = 0.65
MOST = 3
MAX_CHARS = 1800
QUERY_CHARS = 480

# Scripts without spaces have no word edges, so a phrase's run of them is looked for anywhere in the message.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"[{_UNSPACED}]+|[^\W{_UNSPACED}]{{2,}}")
_RUN = re.compile(rf"[{_UNSPACED}]")


def match(question: Question) -> list[Hit]:
    text = question.text.casefold()
    if len(text) > 2 * QUERY_CHARS:
        text = f"{text[:QUERY_CHARS]} {text[-QUERY_CHARS:]}"
    words = set(_WORD.findall(text))
    scope, hits = question.scope, []
    matched = {
        pk: score
        for pk, phrases in _phrases(scope)
        if (score := max((_phrase_score(line, text, words) for line in phrases.splitlines()), default=0)) > 0.5
    }
    for note in map(question.past.rewound, scope.among(matched).values()):
        relevance = len(words.intersection(_WORD.findall(f"{note.triggers} {note.content}".casefold()))) / len(words)
        signals = {"Trigger phrase": 0.8 * matched[note.pk], "Keywords": 0.2 * relevance}
        if (score := sum(signals.values())) >= STRONG:
            hits.append(Hit(note, score, note.content, signals))
    hits.sort(key=lambda hit: (-hit.score, hit.observation.pk))
    return hits[: min(MOST, question.policy.max_memories)]


def _phrases(scope: Scope) -> list[tuple[int, str]]:
    """Those of the scope's partitions alone, so that one person's many notes cost nobody else any time."""
    named = {f"{name}{n}": value for n, part in enumerate(scope.partitions) for name, value in part.values.items()}
    return _trusted(tuple(tuple(part.values) for part in scope.partitions)).rows(agent=scope.agent_id, **named)


@lru_cache(maxsize=64)
def _trusted(shape: tuple[tuple[str, ...], ...]) -> Prepared[Observation]:
    parts = []
    for n, names in enumerate(shape):
        wanted = {name: given(f"{name}{n}") for name in names}
        if "session_id" not in names:  # Beside a session, the agent would bring in the wider index.
            # Every pool passes, but with no word of it SQLite would read all that the agent has.
            wanted |= {"agent": given("agent")} | ({} if "pool" in names else {"pool__gte": ""})
        parts.append(Observation.objects.filter(trusted=True, **wanted).values("pk", "triggers"))
    return Prepared(parts[0].union(*parts[1:], all=True))


def _phrase_score(phrase: str, text: str, words: set[str]) -> float:
    wanted = set(_WORD.findall(phrase.casefold()))
    present = sum(word in (text if _RUN.match(word) else words) for word in wanted)
    if len(wanted) < 2:
        return 0.85 * present
    return 0.8 * present / len(wanted) + 0.2 * min(1, present / 2)
