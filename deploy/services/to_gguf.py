"""python to_gguf.py NAME FILE: a dense Granite 4 or a BERT from Hugging Face, in llama.cpp's format.

conda-forge's llama.cpp has no converter, and these two kinds are all that the tests need.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors import deserialize

Weights = NDArray[np.float32]


def _text(model: str, name: str) -> str:
    return Path(hf_hub_download(model, name)).read_text()


def _tensors(model: str) -> Iterator[tuple[str, Weights]]:
    for name, tensor in deserialize(Path(hf_hub_download(model, "model.safetensors")).read_bytes()):
        if tensor["dtype"] == "BF16":
            halves = np.frombuffer(tensor["data"], np.uint16).astype(np.uint32)
            yield name, (halves << 16).view(np.float32).reshape(tensor["shape"])
        elif tensor["dtype"] == "F32":
            yield name, np.frombuffer(tensor["data"], np.float32).reshape(tensor["shape"])


def _vocabulary(writer: gguf.GGUFWriter, tokenizer: dict[str, Any], spelled: Any) -> None:
    added = {token["id"]: token for token in tokenizer["added_tokens"]}
    texts = {id_: spelled(text) for text, id_ in tokenizer["model"]["vocab"].items()}
    texts |= {id_: token["content"] for id_, token in added.items()}
    kinds = {True: gguf.TokenType.CONTROL, False: gguf.TokenType.USER_DEFINED, None: gguf.TokenType.NORMAL}
    writer.add_token_list([texts[id_] for id_ in range(len(texts))])
    writer.add_token_types([kinds[added.get(id_, {}).get("special")] for id_ in range(len(texts))])


def _granite(writer: gguf.GGUFWriter, model: str, config: dict[str, Any]) -> Iterator[tuple[str, Weights]]:
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_attention_scale(config["attention_multiplier"])
    writer.add_embedding_scale(config["embedding_multiplier"])
    writer.add_residual_scale(config["residual_multiplier"])
    writer.add_logit_scale(config["logits_scaling"])
    tokenizer = json.loads(_text(model, "tokenizer.json"))
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("dbrx")
    _vocabulary(writer, tokenizer, str)
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(_text(model, "chat_template.jinja"))
    half_head = config["hidden_size"] // config["num_attention_heads"] // 2
    for name, weights in _tensors(model):
        if "input_linear" in name:
            for part, half in zip(("gate", "up"), np.split(weights, 2), strict=True):
                yield name.replace("shared_mlp.input_linear", f"mlp.{part}_proj"), half
        elif "q_proj" in name or "k_proj" in name:
            # llama.cpp rotates neighbouring rows, and the original a head's two halves.
            yield (
                name,
                weights.reshape(-1, 2, half_head, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape),
            )
        else:
            yield name.replace("shared_mlp.output_linear", "mlp.down_proj"), weights


def _bert(writer: gguf.GGUFWriter, model: str, config: dict[str, Any]) -> Iterator[tuple[str, Weights]]:
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_causal_attention(False)
    writer.add_token_type_count(config["type_vocab_size"])
    writer.add_tokenizer_model("bert")
    # llama.cpp marks the pieces that start a word, and the original those that do not.
    tokenizer = json.loads(_text(model, "tokenizer.json"))
    _vocabulary(writer, tokenizer, lambda text: text[2:] if text.startswith("##") else f"▁{text}")
    writer.add_eos_token_id(tokenizer["model"]["vocab"]["[SEP]"])
    scores = config["architectures"] == ["BertForSequenceClassification"]
    for name, weights in _tensors(model):
        if scores or "pooler" not in name:
            renamed = name.replace("classifier", "classifier.out_proj").replace(
                "pooler.dense", "classifier.dense"
            )
            yield renamed.removeprefix("bert."), weights


def convert(model: str, path: str) -> None:
    config = json.loads(_text(model, "config.json"))
    is_bert = config["model_type"] == "bert"
    architecture = gguf.MODEL_ARCH.BERT if is_bert else gguf.MODEL_ARCH.GRANITE
    writer = gguf.GGUFWriter(path, gguf.MODEL_ARCH_NAMES[architecture])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    for name, weights in (_bert if is_bert else _granite)(writer, model, config):
        kind = (
            gguf.GGMLQuantizationType.F32 if is_bert or weights.ndim == 1 else gguf.GGMLQuantizationType.Q8_0
        )
        known = names.get_name(name, try_suffixes=(".weight", ".bias"))
        writer.add_tensor(str(known), gguf.quantize(weights, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    convert(*sys.argv[1:])
