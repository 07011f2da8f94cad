"""Meaning, from a small ONNX model that runs in this process."""

import logging
import os
import threading
from collections import OrderedDict
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import numpy as np
from django.conf import settings

from recall.store import passages

log = logging.getLogger(__name__)

MAX_TOKENS = 192
MAX_CHARS = 2000
KEPT = 500
# Where the Xenova and sentence-transformers repositories, and a plain export, keep the model. Smallest first.
MODEL_FILES = ("onnx/model_quantized.onnx", "onnx/model_quint8_avx2.onnx", "onnx/model.onnx", "model.onnx")


class _Model:
    def __init__(self, name: str) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        tokenizer: Any = Tokenizer.from_file(_fetch(name, ["tokenizer.json"]))
        tokenizer.padding = tokenizer.truncation = None
        self.name, self.tokenizer = name, tokenizer.compile()
        # English models have about 30,000 tokens, and multilingual ones over 100,000.
        self.multilingual = self.tokenizer.get_vocab_size() > 60_000
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Turns run side by side, each on its own thread.
        options.log_severity_level = 3
        self.session = onnxruntime.InferenceSession(_fetch(name, MODEL_FILES), options, ["CPUExecutionProvider"])
        self.inputs = [each.name for each in self.session.get_inputs()]
        self.dimensions = len(self.vector("ready"))
        self.asked: OrderedDict[int, np.ndarray] = OrderedDict()  # The vectors of the last questions, by their hashes.

    def vector(self, text: str) -> np.ndarray:
        """One text at a time: in a batch, a quantised model's vectors depend on the other texts."""
        tokens = self.tokenizer.encode(text[:MAX_CHARS]).ids
        ids = np.array([tokens[:-1][: MAX_TOKENS - 1] + tokens[-1:]], np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        total = self.session.run(None, {name: given[name] for name in self.inputs})[0][0].sum(axis=0)
        return total / np.linalg.norm(total)


_model: _Model | None = None
_loading = threading.Lock()
_failed = ""  # The model that could not be loaded, so that trying again does not fill the log.
_threads = ThreadPoolExecutor(os.cpu_count(), "embed")


def load() -> None:
    """Download the model if need be, and load it. Blocks. After a failure it may be called again."""
    global _model, _failed
    with _loading:
        name = settings.EMBEDDING_MODEL
        if _model and _model.name == name:
            return
        _model = None
        try:
            _model = _Model(name)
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


def begin(question: str) -> Future[np.ndarray]:
    """Embed a question on another thread, so that a search can look up its keywords meanwhile."""
    model = _ready()

    def work() -> np.ndarray:
        vector = model.asked[hash(question)] = model.vector(question)
        with suppress(KeyError):  # Another thread emptied it just now.
            if len(model.asked) > KEPT:
                model.asked.popitem(last=False)
        return vector

    return _threads.submit(work)


def of_passages(texts: Sequence[str]) -> np.ndarray:
    """As `embed`, for what is stored. A turn's message has mostly just been embedded, as its question."""
    model = _ready()
    pairs = [(text, model.asked.pop(hash(text), None)) for text in map(plain, texts)]
    return np.array([model.vector(text) if vector is None else vector for text, vector in pairs], np.float32)


def forget() -> None:
    if _model:
        _model.asked.clear()


def plain(text: str) -> str:
    """A text as it is embedded. Without its question mark, a question lies nearer to statements."""
    return " ".join(filter(None, (word.strip('.,;:!?¿¡"“”()。？！') for word in text.lower().split())))


def quantise(vectors: np.ndarray) -> np.ndarray:
    """One signed byte for each dimension. Only the direction is kept."""
    return np.rint(vectors * (127 / np.abs(vectors).max(axis=1, keepdims=True))).astype(np.int8)


def _ready() -> _Model:
    if not (model := _model):
        raise RuntimeError("The embedding model is not loaded")
    return model


def _fetch(name: str, choices: Sequence[str]) -> str:
    """The first of these files in a local folder, else in the hub's cache, and only then from the hub."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import RemoteEntryNotFoundError

    if (folder := Path(name).expanduser()).is_dir():
        found = [str(folder / choice) for choice in choices if (folder / choice).is_file()]
    else:
        found = [path for choice in choices if isinstance(path := try_to_load_from_cache(name, choice), str)]
        for choice in () if found else choices:
            try:
                return hf_hub_download(name, choice)
            except RemoteEntryNotFoundError:
                continue
    if not found:
        raise FileNotFoundError(f"it has no {' or '.join(choices)}")
    return found[0]
