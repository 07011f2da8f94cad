"""Sorting a text into classes, by its wording and, where there is one, by its vector."""

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from recall.search import fitted
from recall.text import words

BUCKETS = 1 << 16
MOST_CHARS = 400
# How far each of the two opinions counts, when there are both.
WORDING, MEANING = 0.5, 0.62

_TOKEN = re.compile(
    rf"{words.UNSPACED.pattern}|(?:(?!{words.UNSPACED.pattern})[^\s!-/:-@\[-`¿。，？！؟،]){{1,30}}|[?？؟:]"
)
_PLAIN = str.maketrans("123456789？؟", "000000000??", "'’")


def grams(text: str) -> np.ndarray:
    """The buckets of a text's words, of their pairs, and of the two ends of its longer words."""
    tokens = _TOKEN.findall(text[:MOST_CHARS].casefold().translate(_PLAIN))
    pieces = {*tokens, *map(" ".join, pairwise(["^", *tokens, "$"])), f"#{len(tokens).bit_length()}"}
    pieces.update(end for token in tokens if len(token) > 4 for end in (f"{token[:4]}-", f"-{token[-3:]}"))
    return np.array(list(map(bucket, pieces)))


def bucket(piece: str) -> int:
    return zlib.crc32(piece.encode(errors="replace")) % BUCKETS


@dataclass(frozen=True)
class Classifier:
    name: str
    classes: tuple[str, ...]

    def chances(self, buckets: Sequence[np.ndarray], vectors: np.ndarray | None) -> dict[str, np.ndarray]:
        """Each class's chance for each text, given its `grams` and its reading from the embedding model."""
        table, model = fitted.wording()[f"{self.name} grams"], fitted.meaning()
        logits = np.array([table[each].sum(axis=0) / np.sqrt(len(each)) for each in buckets])
        logits += fitted.wording()[f"{self.name} prior"]
        if vectors is not None and model:
            logits = WORDING * logits + MEANING * self.of_vectors(vectors, model)
        return dict(zip(self.classes, softmax(logits).T, strict=True))

    def of_vectors(self, vectors: np.ndarray, model: fitted.Weights) -> np.ndarray:
        hidden = np.maximum(inputs(vectors, model) @ model[f"{self.name} in"] + model[f"{self.name} bias"], 0)
        return hidden @ model[f"{self.name} out"] + model[f"{self.name} prior"]


def bridged(readings: np.ndarray, model: fitted.Weights) -> np.ndarray:
    """Each request's vector, turned towards the statements that bear on it, which seldom resemble it."""
    given = inputs(readings, model)
    return given[:, : len(model["centre"])] + np.maximum(given @ model["bridge in"], 0) @ model["bridge out"]


def inputs(readings: np.ndarray, model: fitted.Weights) -> np.ndarray:
    """A reading from the embedding model is one vector or two. Each is centred by itself."""
    parts = (readings - model["usual reading"]).reshape(len(readings), -1, len(model["centre"]))
    return unit(unit(parts).reshape(len(readings), -1))


def softmax(logits: np.ndarray) -> np.ndarray:
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.sqrt(np.vecdot(vectors, vectors)) + 1e-6)[..., None]


def chance(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.clip(logits, -30, 30)))


# tests/training/data/README.md says what each class means.
SENTENCES = Classifier(
    "sentences",
    (
        "instruction",
        "constraint",
        "name",
        "identity",
        "fact",
        "withdrawal",
        "order",
        "question",
        "passing",
        "chat",
        "unreal",
        "other",
    ),
)
MESSAGES = Classifier(
    "messages",
    (
        *("chat", "general", "personal", "telling", "recall", "list", "overview", "resume", "leaning", "correction"),
        *("forget_last", "forget_topic", "forget_figure", "unknown", "answer"),
    ),
)
CHANGES = Classifier("changes", ("change", "same"))
FORGETTING = Classifier("forgetting", ("earlier", "topic", "itself", "everything", "promise", "secret", "other"))
