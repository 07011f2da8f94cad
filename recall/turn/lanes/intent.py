"""Does a message ask about the past?"""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from recall.search import embedding
from recall.search.results import Ranking
from recall.turn.lanes.findings import Intent

ENOUGH, BY_WORDING = 0.5, 0.3  # Without the embedding model, the classifier is less sure of everything.
ENDS = 500  # People put their question before or after what they paste, so phrases are looked for at the ends.
_WORD_EDGE = "0-9a-zß-ɏа-я"


def detect(text: str, phrases: Sequence[str], ranking: Ranking) -> Intent:
    if phrases and _any_of(tuple(phrases)).search(_folded(f"{text[:ENDS]} {text[ENDS:][-ENDS:]}")):
        return Intent(True, "It holds one of this agent's recall phrases.")
    assert ranking.wants
    past, enough = ranking.wants.past, ENOUGH if embedding.status() == "ready" else BY_WORDING
    if past < enough <= past + ranking.wants.leaning and ranking.read_with and ranking.answers:
        return Intent(True, "It is a follow-up that memory answers.")
    kind = "a question about the past" if past >= enough else "a message that asks nothing about the past"
    return Intent(past >= enough, f"It reads like {kind}.")


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).replace("’", "'").casefold().split())


@lru_cache(maxsize=64)
def _any_of(phrases: tuple[str, ...]) -> re.Pattern[str]:
    def whole(phrase: str) -> str:
        before = f"(?<![{_WORD_EDGE}].)" if re.match(f"[{_WORD_EDGE}]", phrase) else ""
        after = f"(?![{_WORD_EDGE}])" if re.match(f"[{_WORD_EDGE}]", phrase[-1]) else ""
        # The check of the left edge comes second, so that the search can skip ahead by first letters.
        return re.escape(phrase[0]) + before + re.escape(phrase[1:]) + after

    return re.compile("|".join(whole(phrase) for phrase in map(_folded, phrases) if phrase) or "(?!)")
