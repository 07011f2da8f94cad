"""Turning a BERT or XLM-R encoder's safetensors into an 8-bit ONNX graph and a table of token vectors.

This runs as a program of its own, so that the memory it takes is given back. It imports nothing of the project.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx  # It also teaches NumPy bfloat16, in which some models are saved.
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

ROWS = 8192  # Of the token table, converted at a time.


class Encoder:
    """A graph from one text's token vectors to its pooled vector and the mean of its states half way through."""

    def __init__(self, tensors: Any, config: dict[str, Any], first_token: bool) -> None:
        self.tensors, self.config = tensors, config
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        # XLM-R counts positions from just after its padding token.
        offset = config["pad_token_id"] + 1 if config["model_type"] == "xlm-roberta" else 0
        positions = self.weight("embeddings.position_embeddings.weight")[offset:]
        positions += self.weight("embeddings.token_type_embeddings.weight")[0]
        places = self.first(self.constant(positions[None]), self.node("Shape", "tokens", start=1, end=2))
        state = self.normalised("tokens", places, "embeddings.LayerNorm")
        for number in range(layers := config["num_hidden_layers"]):
            if number == layers // 2:
                self.nodes.append(helper.make_node("ReduceMean", [state], ["middle"], axes=[1]))
            state = self.layer(state, f"encoder.layer.{number}", first_only=first_token and number == layers - 1)
        self.nodes.append(helper.make_node("ReduceMean", [state], ["pooled"], axes=[1]))

    def layer(self, state: str, name: str, *, first_only: bool) -> str:
        key, value = (self.dense(state, f"{name}.attention.self.{part}") for part in ("key", "value"))
        if first_only:  # Nothing reads what would become of the other tokens.
            state = self.first(state, self.constant(np.array([1])))
        query = self.dense(state, f"{name}.attention.self.query")
        heard = self.fused("MultiHeadAttention", query, key, value, num_heads=self.config["num_attention_heads"])
        heard = self.dense(heard, f"{name}.attention.output.dense")
        state = self.normalised(heard, state, f"{name}.attention.output.LayerNorm")
        wide = self.fused("Gelu", self.dense(state, f"{name}.intermediate.dense"))
        return self.normalised(self.dense(wide, f"{name}.output.dense"), state, f"{name}.output.LayerNorm")

    def dense(self, state: str, name: str) -> str:
        # With the full range of a byte, sums overflow on x86 processors that lack VNNI.
        steps, scales = quantised(self.weight(f"{name}.weight"), 64)
        weights, bias = map(self.constant, (steps.T, scales)), self.constant(self.weight(f"{name}.bias"))
        return self.fused("DynamicQuantizeMatMul", state, *weights, "", bias)

    def normalised(self, state: str, added: str, name: str) -> str:
        weights = (self.constant(self.weight(f"{name}.{part}")) for part in ("weight", "bias"))
        total = self.node("Add", state, added)
        return self.node("LayerNormalization", total, *weights, epsilon=self.config["layer_norm_eps"])

    def first(self, state: str, count: str) -> str:
        return self.node("Slice", state, self.constant(np.array([0])), count, self.constant(np.array([1])))

    def weight(self, name: str) -> np.ndarray:
        return self.tensors.get_tensor(name).astype(np.float32)

    def constant(self, values: np.ndarray) -> str:
        self.constants.append(numpy_helper.from_array(values, name := f"constant{len(self.constants)}"))
        return name

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(operator, inputs, [name := f"node{len(self.nodes)}"], **attributes))
        return name

    def fused(self, operator: str, *inputs: str, **attributes: Any) -> str:
        return self.node(operator, *inputs, domain="com.microsoft", **attributes)

    def model(self) -> onnx.ModelProto:
        size = self.config["hidden_size"]
        tokens = helper.make_tensor_value_info("tokens", TensorProto.FLOAT, [1, "length", size])
        outputs = [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 1, size]) for name in ("pooled", "middle")
        ]
        graph = helper.make_graph(self.nodes, "encoder", [tokens], outputs, self.constants)
        operators = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=operators, ir_version=8)


def quantised(rows: np.ndarray, largest: int) -> tuple[np.ndarray, np.ndarray]:
    """Whole numbers up to `largest`, and for each row the scale that restores it."""
    scales = np.maximum(np.abs(rows).max(axis=1), 1e-12) / largest
    return np.rint(rows / scales[:, None]).astype(np.int8), scales


def token_table(tensors: Any) -> np.ndarray:
    vectors = tensors.get_slice("embeddings.word_embeddings.weight")
    count, size = vectors.get_shape()
    table = np.zeros(count, [("steps", np.int8, size), ("scale", np.float32)])
    for start in range(0, count, ROWS):
        rows = slice(start, min(start + ROWS, count))
        table["steps"][rows], table["scale"][rows] = quantised(vectors[rows].astype(np.float32), 127)
    return table


def convert(weights: Path, config_file: Path, pooling: str, folder: Path) -> None:
    config = json.loads(config_file.read_bytes())
    kind = (config.get("model_type"), config.get("hidden_act"), config.get("position_embedding_type", "absolute"))
    if kind not in {("bert", "gelu", "absolute"), ("xlm-roberta", "gelu", "absolute")}:
        sys.exit("only plain BERT and XLM-R encoders can be read from safetensors; export this one to ONNX")
    with safe_open(weights, "np") as tensors:
        onnx.save(Encoder(tensors, config, pooling == "first").model(), folder / "encoder.onnx")
        np.save(folder / "tokens.npy", token_table(tensors))


if __name__ == "__main__":
    convert(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3], Path(sys.argv[4]))
