"""Turns a sentence-transformers model into an int8 ONNX folder.

It runs once per model, as a program of its own, so that no serving process imports torch.
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from sentence_transformers import CrossEncoder, SentenceTransformer

INPUTS = ["input_ids", "token_type_ids"]


class _OneText(torch.nn.Module):
    """The whole model, pooling included, for a single text: without padding it needs no mask."""

    def __init__(self, model: Any, kind: str) -> None:
        super().__init__()
        self.kind = kind
        self.model = model if kind == "embedder" else model.model
        self.takes_types = "token_type_ids" in model.tokenizer.model_input_names

    def forward(self, input_ids: Any, token_type_ids: Any) -> Any:
        features = {"input_ids": input_ids, "attention_mask": torch.ones_like(input_ids)}
        if self.takes_types:
            features["token_type_ids"] = token_type_ids
        if self.kind == "embedder":
            return self.model(features)["sentence_embedding"]
        return self.model(**features).logits


def export(kind: str, name: str, folder: Path) -> None:
    load = SentenceTransformer if kind == "embedder" else CrossEncoder
    model = load(name, device="cpu", model_kwargs={"attn_implementation": "eager"}).eval()
    ids = model.tokenizer("An example to trace.", return_tensors="pt")["input_ids"]
    with tempfile.TemporaryDirectory(dir=folder) as scratch, torch.no_grad():
        full = Path(scratch, "fp32.onnx")
        torch.onnx.export(
            _OneText(model, kind).eval(),
            (ids, torch.zeros_like(ids)),
            str(full),
            input_names=INPUTS,
            dynamic_axes={name: {1: "tokens"} for name in INPUTS},
            opset_version=17,
            dynamo=False,
        )
        quantize_dynamic(full, folder / "model.onnx", per_channel=True, weight_type=QuantType.QInt8)
    model.tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"))
    facts = {"max_tokens": model.max_seq_length, "prompts": getattr(model, "prompts", None) or {}}
    (folder / "model.json").write_text(json.dumps(facts))


if __name__ == "__main__":
    export(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
