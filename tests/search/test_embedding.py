"""Models from safetensors and from ONNX, against a plain NumPy encoder and the models' own tokenizers."""

import json
import math
import os
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, pre_tokenizers

from recall.search.embedding import Model, files
from recall.search.embedding.files import GRANITE, LIGHT, Files

WORDS = ["[UNK]", "the", "heron", "took", "two", "goldfish"]
SIZE, HEADS, LAYERS = 32, 4, 2


@pytest.fixture
def assets(tmp_path, monkeypatch):
    """Where converted models go."""
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path / "assets"))
    monkeypatch.setattr("huggingface_hub.utils._cache_assets.HF_ASSETS_CACHE", str(tmp_path / "assets"), raising=False)
    return tmp_path / "assets"


def write_model(folder, kind, first_token, seed=0):
    """A tiny encoder with random weights."""
    shapes = {"word": len(WORDS), "position": 200, "token_type": 2}
    shapes = {f"embeddings.{name}_embeddings.weight": (rows, SIZE) for name, rows in shapes.items()}
    parts = {"embeddings.LayerNorm": (SIZE,)}
    for layer in map("encoder.layer.{}.".format, range(LAYERS)):
        square = ("self.query", "self.key", "self.value", "output.dense")
        parts |= {f"{layer}attention.{name}": (SIZE, SIZE) for name in square}
        parts |= {f"{layer}intermediate.dense": (64, SIZE), f"{layer}output.dense": (SIZE, 64)}
        parts |= {f"{layer}attention.output.LayerNorm": (SIZE,), f"{layer}output.LayerNorm": (SIZE,)}
    for name, shape in parts.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    rng = np.random.default_rng(seed)
    weights = {name: rng.normal("Norm.weight" in name, 0.15, shape).astype("f4") for name, shape in shapes.items()}
    config = {"model_type": kind, "hidden_act": "gelu", "hidden_size": SIZE, "num_attention_heads": HEADS}
    config |= {"num_hidden_layers": LAYERS, "layer_norm_eps": 1e-12, "pad_token_id": 1}
    tokenizer = Tokenizer(models.WordLevel({word: n for n, word in enumerate(WORDS)}, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    (folder / "1_Pooling").mkdir(parents=True, exist_ok=True)
    (folder / files.POOLING).write_text(json.dumps({"pooling_mode_cls_token": first_token}))
    (folder / "config.json").write_text(json.dumps(config))
    tokenizer.save(str(folder / "tokenizer.json"))
    save_file(weights, folder / files.SAFETENSORS)
    return weights


def encode(weights, ids, offset):
    def dense(x, name):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(x, name):
        x = (x - x.mean(-1, keepdims=True)) / x.std(-1, keepdims=True)
        return x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    word, place, kind = (weights[f"embeddings.{each}_embeddings.weight"] for each in ("word", "position", "token_type"))
    x = norm(word[ids] + place[offset : offset + len(ids)] + kind[0], "embeddings")
    entering = []
    for layer in map("encoder.layer.{}.".format, range(LAYERS)):
        entering.append(x)
        parts = (dense(x, f"{layer}attention.self.{part}") for part in ("query", "key", "value"))
        query, key, value = (part.reshape(len(ids), HEADS, -1).swapaxes(0, 1) for part in parts)
        shares = np.exp(query @ key.mT / math.sqrt(SIZE / HEADS))
        heard = (shares / shares.sum(-1, keepdims=True) @ value).swapaxes(0, 1).reshape(x.shape)
        x = norm(x + dense(heard, f"{layer}attention.output.dense"), f"{layer}attention.output")
        wide = dense(x, f"{layer}intermediate.dense")
        wide *= (1 + np.vectorize(math.erf)(wide / math.sqrt(2))) / 2
        x = norm(x + dense(wide, f"{layer}output.dense"), f"{layer}output")
    return x, entering[LAYERS // 2].mean(0)


@pytest.mark.parametrize(("kind", "offset", "first_token"), [("bert", 0, False), ("xlm-roberta", 2, True)])
def test_a_converted_model_gives_the_vectors_of_its_weights(tmp_path, assets, kind, offset, first_token):
    weights = write_model(tmp_path / "model", kind, first_token)
    states, middle = encode(weights, [1, 2, 3, 4, 5], offset)
    expected = states[0] if first_token else states.mean(0)
    model = Model(str(tmp_path / "model"))
    assert model.vector("the heron took two goldfish") @ expected / np.linalg.norm(expected) > 0.999
    assert model.read("the heron took two goldfish")[SIZE:] @ middle / np.linalg.norm(middle) > 0.999
    assert np.linalg.norm(model.vector("heron " * 5000)) == pytest.approx(1)


def test_a_model_is_converted_once_and_again_when_it_changes(tmp_path, assets, monkeypatch):
    folder = tmp_path / "model"
    write_model(folder, "bert", False)
    before = Model(str(folder)).vector("the heron")
    with monkeypatch.context() as patch:
        patch.setattr(subprocess, "run", lambda *arguments, **options: pytest.fail("It was converted again"))
        assert (Model(str(folder)).vector("the heron") == before).all()
    write_model(folder, "bert", False, seed=1)
    os.utime(folder / files.SAFETENSORS, (1, 1))
    assert Model(str(folder)).vector("the heron") @ before < 0.9


def test_a_conversion_that_fails_says_why_and_is_not_taken_for_done(tmp_path, assets):
    write_model(tmp_path / "model", "mpnet", False)
    for _ in range(2):
        with pytest.raises(RuntimeError, match="export this one to ONNX"):
            Model(str(tmp_path / "model"))
    assert assets.is_dir() and not list(assets.rglob("*.onnx"))


def test_the_multilingual_model_reads_across_languages_with_its_own_token_ids(embed):
    model, source = Model(GRANITE), Files(GRANITE)
    allergy = ["I am allergic to peanuts", "Ich habe eine Erdnussallergie.", "私はピーナッツアレルギーです"]
    others = ["Der Zug fährt um 5:30 ab", "मेरी बहन पुणे में रहती है", "Ｗi-Fi ﬁx №5 🦜 ᚠ x86_64", "أين المفتاح؟"]
    alike = np.array([model.vector(text) for text in allergy + others]) @ model.vector(allergy[0])
    assert alike[:3].min() > alike[3:].max() + 0.15

    source.only = ()
    tokenizer = Tokenizer.from_file(str(source.need("tokenizer.json")))
    tokenizer.padding = tokenizer.truncation = None
    own = tokenizer.compile()
    assert [model.tokens(text) for text in allergy + others] == [own.encode(text).ids for text in allergy + others]


def test_an_onnx_export_loads_from_a_folder(embed, tmp_path):
    (tmp_path / "model.onnx").symlink_to(Files(LIGHT).need(*files.ONNX))
    (tmp_path / "tokenizer.json").symlink_to(Files(LIGHT).need("tokenizer.json"))
    assert (Model(str(tmp_path)).vector("The heron") == Model(LIGHT).vector("The heron")).all()


@pytest.mark.parametrize("name", files.PINNED)
def test_the_hub_is_asked_for_the_pinned_revision_alone(name, monkeypatch):
    asked = []
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *arguments, **options: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *file, revision: asked.append(revision) or "here")
    Files(name).need(*files.ONNX, files.SAFETENSORS)
    assert asked == [files.PINNED[name][0]] and len(asked[0]) == 40


def test_telemetry_is_off_before_its_libraries_load():
    script = """import os, sys, django
django.setup()
import recall.search.embedding
assert not {"onnxruntime", "huggingface_hub"} & sys.modules.keys() and os.environ["ORT_DISABLE_TELEMETRY"] == "1"
from huggingface_hub import constants
assert constants.HF_HUB_DISABLE_TELEMETRY"""
    wanted_on = {"ORT_DISABLE_TELEMETRY": "0", "HF_HUB_DISABLE_TELEMETRY": "0"}
    subprocess.run([sys.executable, "-c", script], env=os.environ | wanted_on, check=True)
