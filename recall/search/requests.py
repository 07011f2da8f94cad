"""Whether a message asks for something to be forgotten, and whether a reply promises that it is."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from recall.search import embedding
from recall.search.classifier import FORGETTING, MESSAGES, Classifier, grams
from recall.text import sentences

HINT = 0.02  # By wording alone, the chance that is worth an embedding. Among more parts, it takes that much more.
ASKED, ASKED_AND_PROMISED = 0.6, 0.03  # The chance that is acted on, without and with the agent's word for it.
PROMISED = 0.6
ASKS = ("earlier", "topic", "itself")
_END = 300  # Of a longer message, so much of each end is read.
_WINDOW = 10  # A clause of many more words is read in overlapping parts of so many.

# The opposite wish has nearly the same words and the same vector, and mistaking it would be the worst error.
_TO_KEEP = re.compile(
    r"(?i)\b(?:not|don['’]?t|never)(?: ever)? (?:forget|delete|erase)\b|\bvergiss (?:\w+ ){0,2}nicht\b|\bn['’]oublie"
    r"|^\W*(?:please )?(?:remember|save|keep in mind)\b(?!.*\b(?:forget|delete|erase)\b)|\bno (?:lo |te )?olvides"
    r"|\bnon dimentic|\bnão (?:se )?esque|\bне забу|别忘|不要忘|忘れないで|잊지 ?마"
)
_CLAUSE_END = re.compile(r"[,:;]\s|[，、：(]|\s(?:but|[-–—])\s")


class Asking(NamedTuple):
    text: str  # The person's own words in the message.
    clause: str  # Those that ask.


def to_forget(text: str, *, promised: bool = False) -> Asking | None:
    own = own_sentences(text)
    parts = [each for each in clauses(own) if not _TO_KEEP.search(each)]
    whole = " ".join(own)
    chance, clause = _likeliest([*ASKS, "everything"], whole, parts, always=promised)
    if chance >= ASKED and not promised:  # A second opinion, from the classifier that knows "forget it, I'll walk".
        chance *= 1 - read([whole], MESSAGES)["forget_figure"][0]
    return Asking(whole, clause) if chance >= (ASKED_AND_PROMISED if promised else ASKED) else None


def means_everything(asking: Asking) -> float:
    """The chance that all that is known of them is to go. Both the clause and the whole message must say so."""
    return float(read(asking)["everything"].min())


def promises(reply: str) -> bool:
    own = own_sentences(reply)[:2]
    return _likeliest(["promise"], " ".join(own), own)[0] >= PROMISED


def own_sentences(text: str) -> list[str]:
    """Those at either end that are not quoted."""
    if len(text) > 2 * sentences.DOCUMENT:
        text = f"{text[: sentences.DOCUMENT]}\n{text[-sentences.DOCUMENT :]}"
    spans = [(start, stop) for start, stop in sentences.spans(text) if start < _END or stop > len(text) - _END]
    return [text[a:b] for (a, b), quoted in zip(spans, sentences.foreign(text, spans), strict=True) if not quoted]


def clauses(said: Sequence[str]) -> list[str]:
    found = []
    for clause in (each for sentence in said for each in _CLAUSE_END.split(sentence)):
        words = clause.split()
        starts = range(0, len(words) - _WINDOW // 2, _WINDOW // 2) if len(words) > 1.4 * _WINDOW else ()
        found += [" ".join(words[start : start + _WINDOW]) for start in starts] or [clause.strip()]
    return list(filter(None, dict.fromkeys(found)))


def read(texts: Sequence[str], classifier: Classifier = FORGETTING) -> dict[str, np.ndarray]:
    """The chance of each class."""
    readings = np.array(list(map(embedding.read, texts))) if all(map(embedding.understands, texts)) else None
    return classifier.chances(list(map(grams, texts)), readings)


def _likeliest(classes: Sequence[str], whole: str, parts: list[str], *, always: bool = False) -> tuple[float, str]:
    """The part that is likeliest of these classes, and that chance. The whole has a say, as it may explain the part."""
    if not parts:
        return 0, ""
    by_wording = FORGETTING.chances(list(map(grams, [*parts, whole])), None)
    hints = np.sum([by_wording[name] for name in classes], axis=0)
    if hints.max() < HINT * len(parts) and not always:
        return 0, ""
    texts = [*(parts[place] for place in np.argsort(-hints[:-1])[:2]), whole]
    found = read(texts)
    *of_parts, of_whole = np.sum([found[name] for name in classes], axis=0).clip(1e-4, 1 - 1e-4).tolist()
    best = max(of_parts)
    odds = np.sqrt(best / (1 - best) * of_whole / (1 - of_whole))
    return float(odds / (1 + odds)), texts[of_parts.index(best)]
