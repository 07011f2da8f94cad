"""Meaning, from a small ONNX model that runs in this process."""

import logging
import os
import threading
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

import numpy as np
from django.conf import settings

from recall.search.embedding.model import Model
from recall.store import echoes, passages

log = logging.getLogger(__name__)

# Both libraries read these as they load, which is later than this.
os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

KEPT = 500

_model: Model | None = None
_asked: OrderedDict[int, np.ndarray] = OrderedDict()  # The vectors of the last questions, by their hashes.
_loading = threading.Lock()
_failed = ""  # The model that could not be loaded, so that trying again does not fill the log.


def load() -> None:
    """Download the model if need be, and load it. Blocks. After a failure it may be called again."""
    global _model, _failed
    with _loading:
        name = settings.EMBEDDING_MODEL
        if _model and _model.name == name:
            return
        _model = None
        forget()
        try:
            model = Model(name)
            echoes.common[model_code()], _model = model.common, model
            log.info("The embedding model %s is ready", name)
        except Exception as error:
            if _failed != name:
                log.warning("Recall uses keywords only: the embedding model %s did not load (%s)", name, error)
            _failed = name


def unload() -> None:
    global _model, _failed
    _model, _failed = None, ""


def status() -> Literal["ready", "loading", "unavailable"]:
    return "ready" if _model else "loading" if _loading.locked() and not _failed else "unavailable"


def model_code() -> int:
    """What marks a passage as embedded by the configured model."""
    return passages.code(settings.EMBEDDING_MODEL)


def dimensions() -> int:
    """The length of a vector, or 0 with no model."""
    return _model.dimensions if _model else 0


def understands(text: str) -> bool:
    """Whether the model can read this. To an English model, all text in another script looks alike."""
    if not _model or _model.multilingual or text.isascii():
        return bool(_model)
    letters = [letter for letter in text if letter.isalpha()]
    return sum(letter > "\u024f" for letter in letters) * 4 < len(letters)


def embed(texts: Sequence[str]) -> np.ndarray:
    """A unit vector for each text. The model must be ready."""
    model = _ready()
    return np.array([model.vector(text) for text in texts], np.float32).reshape(-1, model.dimensions)


def read(question: str) -> np.ndarray:
    """What `Model.read` gives. It is remembered, since a turn's message is about to be stored."""
    row = _asked[hash(question)] = _ready().read(question)
    with suppress(KeyError):  # Another thread emptied it just now.
        if len(_asked) > KEPT:
            _asked.popitem(last=False)
    return row


def of_passages(texts: Sequence[str]) -> np.ndarray:
    """A row of `Model.read` for each text that is stored."""
    model = _ready()
    pairs = [(text, _asked.pop(hash(text), None)) for text in map(plain, texts)]
    return np.array([model.read(text) if row is None else row for text, row in pairs], np.float32)


def forget() -> None:
    _asked.clear()


def plain(text: str) -> str:
    """A text as it is embedded."""
    return " ".join(text.split())


def quantise(vectors: np.ndarray) -> np.ndarray:
    """One signed byte for each dimension. Only the direction is kept."""
    return np.rint(vectors * (127 / np.abs(vectors).max(axis=1, keepdims=True))).astype(np.int8)


def signs(vectors: np.ndarray) -> np.ndarray:
    """A bit for each dimension, by which like vectors are found quickly. What all vectors share is taken out first."""
    if _model and vectors.shape[-1] == _model.dimensions:
        return vectors > (vectors @ _model.common)[..., None] * _model.common
    return vectors > 0


def _ready() -> Model:
    if not (model := _model):
        raise RuntimeError("The embedding model is not loaded")
    return model
