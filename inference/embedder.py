"""Text to int8 vectors."""

import threading
from collections.abc import Hashable, Sequence
from functools import cache, lru_cache, partial
from typing import Any, Protocol

import numpy as np
from django.conf import settings
from django.utils.module_loading import import_string
from numpy.typing import NDArray

from inference.remote_embedder import PREFIX, RemoteEmbedder
from inference.runtime import OnnxModel, awaiting_model, exported_folder, thread_pool, uses_cuda
from inference.vectors import Vectors, quantize
from inference.windows import HEADER_SHARE, cut_windows

MAX_QUERY_CHARACTERS = 4000
MIN_GPU_BATCH = 16


class Embedder(Hashable, Protocol):
    """Vectors are comparable only when their embedders have the same `name`."""

    name: str

    def __hash__(self) -> int:
        """Caches are keyed by the embedder."""

    def windows(self, text: str, header: str = "") -> list[str]:
        """The text in pieces that fit the model, each led by the header. Never empty."""

    def embed(self, windows: Sequence[str]) -> Vectors:
        """One row for each window."""

    def embed_query(self, text: str) -> Vectors:
        """One vector."""


def cosines(query: Vectors, rows: Vectors) -> NDArray[np.float32]:
    import simsimd

    if not len(rows):
        return np.empty(0, np.float32)
    distances = simsimd.cdist(query[None], rows, metric="cosine", dtype="int8", out_dtype="float32")
    return 1 - np.asarray(distances)[0]


class LocalEmbedder:
    """Int8 ONNX on the CPU. Where there is a GPU, it takes the batches that are large enough to gain."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._model = OnnxModel(exported_folder("embedder", name))
        prompts = self._model.prompts | settings.EMBEDDING_PROMPTS.get(name, {})
        self._query_prompt = prompts.get("query", "")
        self._document_prompt = prompts.get("document") or prompts.get("passage", "")
        # One context asks for the same question's vector several times.
        self._run_query = lru_cache(maxsize=16)(partial(self._model.run, prompt=self._query_prompt))
        self._run_window = partial(self._model.run, prompt=self._document_prompt)

    def _token_starts(self, text: str) -> list[int]:
        return [start for start, _ in self._model.tokenizer.encode(text, add_special_tokens=False).offsets]

    def windows(self, text: str, header: str = "") -> list[str]:
        header_starts = self._token_starts(header)
        most = int(self._model.max_tokens * HEADER_SHARE)
        if len(header_starts) > most:
            header = header[: header_starts[most]]
        lead = self._document_prompt + (f"{header}\n" if header else "")
        size = self._model.max_tokens - len(self._model.tokenizer.encode(lead)) - 1
        return [lead + piece for piece in cut_windows(text, self._token_starts(text), size)]

    def embed(self, windows: Sequence[str]) -> Vectors:
        if len(windows) >= MIN_GPU_BATCH and uses_cuda():
            with _gpu:
                model, prompt = _cuda_model(self.name), self._document_prompt
                texts = [window.removeprefix(prompt) for window in windows]
                return quantize(model.encode(texts, prompt=prompt, batch_size=256, show_progress_bar=False))
        return quantize(np.stack(list(thread_pool().map(self._run_window, windows))))

    def embed_query(self, text: str) -> Vectors:
        return quantize(self._run_query(self._query_prompt + text[:MAX_QUERY_CHARACTERS]))


def embed_queries(embedder: Embedder, texts: Sequence[str]) -> Vectors:
    if isinstance(embedder, RemoteEmbedder):
        return embedder.embed_queries(texts)
    return np.stack([embedder.embed_query(text) for text in texts])


def embed_quickly(embedder: Embedder, windows: Sequence[str]) -> Vectors:
    """For someone who waits. A server that is slow or busy is soon given up on."""
    return (
        embedder.embed_quickly(windows) if isinstance(embedder, RemoteEmbedder) else embedder.embed(windows)
    )


@cache
def _cuda_model(name: str) -> Any:
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(name, device="cuda", model_kwargs={"dtype": "float32"})


_gpu = threading.Lock()
_loading = threading.Lock()
_loaded: dict[tuple[str, str], Embedder] = {}


def get_embedder(name: str | None = None) -> Embedder:
    """The named model, or the configured one, loaded once per process."""
    name = name or settings.EMBEDDING_MODEL
    key = ("inference.remote_embedder.RemoteEmbedder" if name.startswith(PREFIX) else settings.EMBEDDER, name)
    if key not in _loaded:
        with awaiting_model(), _loading:
            if key not in _loaded:
                _loaded[key] = import_string(key[0])(key[1])
    return _loaded[key]
