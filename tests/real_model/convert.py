"""Downloads a small Llama-style model, and writes it as the GGUF file that llama.cpp serves."""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401 (teaches numpy the bfloat16 that the weights are stored in)
import numpy
from huggingface_hub import snapshot_download
from numpy.typing import NDArray
from safetensors.numpy import load_file

SIZES = {
    gguf.Keys.LLM.BLOCK_COUNT: "num_hidden_layers",
    gguf.Keys.LLM.CONTEXT_LENGTH: "max_position_embeddings",
    gguf.Keys.LLM.EMBEDDING_LENGTH: "hidden_size",
    gguf.Keys.LLM.FEED_FORWARD_LENGTH: "intermediate_size",
    gguf.Keys.Attention.HEAD_COUNT: "num_attention_heads",
    gguf.Keys.Attention.HEAD_COUNT_KV: "num_key_value_heads",
}


def describe_network(out: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    for key, field in SIZES.items():
        out.add_uint32(key.format(arch=out.arch), config[field])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_rope_freq_base(config["rope_theta"])


def describe_tokenizer(out: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_text(encoding="utf-8"))
    by_id = {number: token for token, number in tokenizer["model"]["vocab"].items()}
    types = [gguf.TokenType.NORMAL] * len(by_id)
    for added in tokenizer["added_tokens"]:
        types[added["id"]] = gguf.TokenType.CONTROL
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list([by_id[number] for number in range(len(by_id))])
    out.add_token_types(types)
    out.add_add_bos_token(False)
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(out)


def interleave(rows: NDArray[Any], head_size: int) -> NDArray[Any]:
    """Rotary embedding pairs row i of a head with row i + half here, and with i + 1 in llama.cpp."""
    half = head_size // 2
    order = [
        start + row // 2 + half * (row % 2)
        for start in range(0, len(rows), head_size)
        for row in range(head_size)
    ]
    return rows[order]


def convert(model: str, target: str) -> None:
    folder = Path(
        snapshot_download(
            model, allow_patterns=["model.safetensors", "*token*.json", "config.json"]
        )
    )
    config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
    out = gguf.GGUFWriter(target, "llama")
    describe_network(out, config)
    describe_tokenizer(out, folder)
    names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in load_file(folder / "model.safetensors").items():
        layer = name.removesuffix(".weight")
        weights = tensor.astype(numpy.float32)
        if layer.endswith(("q_proj", "k_proj")):
            weights = interleave(weights, config["hidden_size"] // config["num_attention_heads"])
        stored = weights if weights.ndim == 1 else weights.astype(numpy.float16)
        out.add_tensor(f"{names[layer]}.weight", stored)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


if __name__ == "__main__":
    convert(sys.argv[1], sys.argv[2])
