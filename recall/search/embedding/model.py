"""An embedding model, which needs neither Django's settings nor the database."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from recall.search.embedding.files import ONNX, PIECES, SAFETENSORS, Files

MAX_TOKENS = 192
MAX_CHARS = 2000
XLM_R_PIECES = 250_000
ASSORTED = Path(__file__).with_name("assorted.txt").read_text("utf-8").splitlines()


class Model:
    def __init__(self, name: str) -> None:
        """`name` is a repository on the hub, or a folder. It is downloaded and converted if need be."""
        files, self.name = Files(name), name
        weights = files.need(*ONNX, SAFETENSORS)
        if weights.name == SAFETENSORS:
            self._encode = _converted(files.converted())
        else:
            files.only = ("tokenizer.json",)  # An export needs no more, so a cached one loads without the hub.
            self._encode = _exported(weights, files)
        self.tokens, vocabulary = _sentencepiece(files.find(PIECES)) or _tokenizer(files.need("tokenizer.json"))
        self.multilingual = vocabulary > 60_000  # English models have about 30,000 tokens, and others over 100,000.
        common = np.sum([self.vector(text) for text in ASSORTED], axis=0)
        self.common = common / np.linalg.norm(common)  # The direction in which all of this model's vectors lean.
        self.dimensions = len(common)

    def vector(self, text: str) -> np.ndarray:
        """A unit vector of what the text is about."""
        return self._units(text)[0]

    def read(self, text: str) -> np.ndarray:
        """The vector and, from a converted model, a second unit vector after it, which tells more of the wording."""
        return np.concatenate(self._units(text))

    def _units(self, text: str) -> list[np.ndarray]:
        """One text at a time: in a batch, a quantised model's vectors depend on the other texts."""
        tokens = self.tokens(text[:MAX_CHARS])
        pooled = self._encode(np.array([tokens[:-1][: MAX_TOKENS - 1] + tokens[-1:]], np.int64))
        return [each / np.linalg.norm(each) for each in pooled]


def _sentencepiece(path: Path | None) -> tuple[Callable[[str], list[int]], int] | None:
    """XLM-R's tokenizer, in a tenth of the memory that its tokenizer.json takes."""
    from sentencepiece import SentencePieceProcessor

    if not path or (pieces := SentencePieceProcessor(model_file=str(path))).vocab_size() != XLM_R_PIECES:
        return None
    # XLM-R puts <s>, <pad>, </s> and <unk> first, where SentencePiece has <unk>, <s> and </s>.
    return lambda text: [0, *(piece + 1 if piece else 3 for piece in pieces.encode(text)), 2], XLM_R_PIECES


def _tokenizer(path: Path) -> tuple[Callable[[str], list[int]], int]:
    from tokenizers import Tokenizer

    described: Any = Tokenizer.from_file(str(path))
    described.padding = described.truncation = None
    tokenizer = described.compile()
    return lambda text: tokenizer.encode(text).ids, tokenizer.get_vocab_size()


def _converted(folder: Path) -> Callable[[np.ndarray], list[np.ndarray]]:
    # The table of tokens is most of a multilingual model. Mapped, only the part that is used takes memory.
    session, table = _session(folder / "encoder.onnx"), np.asarray(np.load(folder / "tokens.npy", mmap_mode="r"))
    steps, scales = table["steps"], table["scale"]
    return lambda ids: [each[0, 0] for each in session.run(None, {"tokens": steps[ids] * scales[ids][..., None]})]


def _exported(path: Path, files: Files) -> Callable[[np.ndarray], list[np.ndarray]]:
    session, pooled = _session(path), slice(1 if files.pools_first_token() else None)
    inputs = [each.name for each in session.get_inputs()]

    def encode(ids: np.ndarray) -> list[np.ndarray]:
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return [session.run(None, {name: given[name] for name in inputs})[0][0, pooled].sum(axis=0)]

    return encode


def _session(path: Path) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # For Windows' own tracing, which the environment does not switch off.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # Turns run side by side, each on its own thread.
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
