"""Where a model's files are: in a folder, in the hub's cache or on the hub, and what is made from them once."""

import hashlib
import json
import logging
import os
import shutil
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

log = logging.getLogger(__name__)

GRANITE = "ibm-granite/granite-embedding-107m-multilingual"
PARAPHRASE = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
LIGHT = "Xenova/all-MiniLM-L6-v2"
# Where the Xenova and sentence-transformers repositories, and a plain export, keep the model. Smallest first.
ONNX = ("onnx/model_quantized.onnx", "onnx/model_quint8_avx2.onnx", "onnx/model.onnx", "model.onnx")
SAFETENSORS, PIECES, POOLING = "model.safetensors", "sentencepiece.bpe.model", "1_Pooling/config.json"
# The commit and the files that each model was tested with. No other is read, so all machines make like vectors.
PINNED = {
    GRANITE: ("d6cffd338414d6a1c1f5decfad5fec62eebc90d5", (SAFETENSORS, "config.json", PIECES, POOLING)),
    PARAPHRASE: ("e8f8c211226b894fcb81acc59f3b34ba3efd5f42", (SAFETENSORS, "config.json", PIECES, POOLING)),
    LIGHT: ("751bff37182d3f1213fa05d7196b954e230abad9", (ONNX[0], "tokenizer.json")),
}
_CONVERTER = Path(__file__).with_name("convert.py")


class Files:
    def __init__(self, name: str) -> None:
        self.name, self.folder = name, Path(name).expanduser()
        self.revision: str | None
        self.only: tuple[str, ...]  # If any, the only files that are asked of the hub.
        self.revision, self.only = PINNED.get(name, (None, ()))

    def find(self, *choices: str) -> Path | None:
        """The first of these files in a local folder, else in the hub's cache, and only then on the hub."""
        if self.folder.is_dir():
            return next((path for choice in choices if (path := self.folder / choice).is_file()), None)
        from huggingface_hub import hf_hub_download, try_to_load_from_cache
        from huggingface_hub.errors import RemoteEntryNotFoundError

        wanted = [choice for choice in choices if not self.only or choice in self.only]
        cached = {choice: try_to_load_from_cache(self.name, choice, revision=self.revision) for choice in wanted}
        if cached_path := next((known for known in cached.values() if isinstance(known, str)), None):
            return Path(cached_path)
        for choice in (choice for choice, known in cached.items() if known is None):  # The rest are known to be absent.
            log.info("Downloading %s of %s. Recall goes by keywords until the model is ready", choice, self.name)
            try:
                return Path(hf_hub_download(self.name, choice, revision=self.revision))
            except RemoteEntryNotFoundError:
                continue
        return None

    def need(self, *choices: str) -> Path:
        if path := self.find(*choices):
            return path
        raise FileNotFoundError(f"it has no {' or '.join(choices)}")

    def pools_first_token(self) -> bool:
        """Whether a text's vector is that of its first token. Otherwise it is the mean of them all."""
        path = self.find(POOLING)
        return bool(path and json.loads(path.read_bytes()).get("pooling_mode_cls_token"))

    def converted(self) -> Path:
        """What `convert` makes of the safetensors. It lies beside the hub's cache, and is whole or absent."""
        from huggingface_hub import cached_assets_path

        weights, config = self.need(SAFETENSORS), self.need("config.json")
        pooling = "first" if self.pools_first_token() else "mean"
        made_of = [self.revision or (weights.resolve(), weights.stat().st_mtime_ns), config.read_bytes(), pooling]
        digest = hashlib.sha256(repr(made_of).encode() + _CONVERTER.read_bytes()).hexdigest()[:16]
        folder = cached_assets_path("memoryconsole", "models", Path(self.name).name or "model") / digest
        if folder.is_dir():
            return folder
        with FileLock(folder.with_name("lock")):
            if not folder.is_dir():
                log.info("Converting the embedding model %s. This is done once", self.name)
                _convert([weights, config, pooling], folder)
        return folder


def _convert(arguments: list[Path | str], folder: Path) -> None:
    partial = folder.with_name("partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir()
    done = subprocess.run([sys.executable, "-P", _CONVERTER, *arguments, partial], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr.strip().rpartition("\n")[2] or "its conversion was cut off")
    for path in partial.iterdir():
        with path.open("r+b") as file:
            os.fsync(file)
    partial.rename(folder)
