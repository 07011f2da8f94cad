"""Converts a SmolLM2 model on the hub for llama.cpp, whose own converter needs torch. Usage: REPOSITORY FILE"""

import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  # It teaches NumPy the weights' bfloat16.
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file

folder = Path(snapshot_download(sys.argv[1], allow_patterns=["*.json", "model.safetensors"]))
config, tokenizer = (json.loads((folder / f"{name}.json").read_bytes()) for name in ("config", "tokenizer"))
heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}

writer = gguf.GGUFWriter(sys.argv[2], "llama")
writer.add_block_count(config["num_hidden_layers"])
writer.add_context_length(config["max_position_embeddings"])
writer.add_embedding_length(config["hidden_size"])
writer.add_feed_forward_length(config["intermediate_size"])
writer.add_head_count(heads["q_proj"])
writer.add_head_count_kv(heads["k_proj"])
writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
writer.add_rope_freq_base(config["rope_theta"])

tokens = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
special = {token["content"] for token in tokenizer["added_tokens"]}
writer.add_tokenizer_model("gpt2")
writer.add_tokenizer_pre("smollm")
writer.add_token_list(tokens)
writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)

names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
eight_bits = gguf.GGMLQuantizationType.Q8_0
for name, stored in load_file(folder / "model.safetensors").items():
    weights, target = stored.astype("float32"), names.get_name(name, try_suffixes=[".weight"])
    if count := heads.get(name.split(".")[-2]):  # llama.cpp rotates neighbouring pairs, and not the two halves.
        weights = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
    if weights.ndim == 1:
        writer.add_tensor(target, weights)
    else:
        writer.add_tensor(target, gguf.quantize(weights, eight_bits), raw_dtype=eight_bits)

writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
