"""Vectors from an OpenAI-compatible embeddings endpoint."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from django.conf import settings
from numpy.typing import NDArray

from inference.endpoint import Endpoint, InputRefused
from inference.runtime import ModelUnavailable
from inference.vectors import Vectors, quantize
from inference.windows import HEADER_SHARE, clipped, cut_windows, estimated_token_starts

# Before the model's name, in that of its vector space: a server's vectors are not those of a local export.
PREFIX = "remote:"
# Of the window. The server's tokenizer is not known, and some servers silently drop what does not fit.
_FILLED = 0.9
# Even a server without a GPU does these in the time that a search waits.
_QUICK_BATCH = 8
_PROBE = "probe"
_TOO_SHORT_TO_SPLIT = 40

Floats = NDArray[np.float32]


class RemoteEmbedder:
    def __init__(self, name: str) -> None:
        # A server with one model answers with it whatever name is asked for, so only the set one is asked for.
        if not settings.EMBEDDING_SERVER or name != settings.EMBEDDING_MODEL:
            raise ModelUnavailable(
                f"{name} is no longer the model in the settings. `knowgate reembed` moves to the one that is."
            )
        self.name, self._model = name, name.removeprefix(PREFIX)
        self.endpoint = Endpoint("embedding server", **settings.EMBEDDING_SERVER)
        # Of the stored vectors, or else of the first reply.
        self.width: int | None = None
        prompts = settings.EMBEDDING_PROMPTS.get(self._model, {})
        self._query_prompt = prompts.get("query", "")
        self._document_prompt = prompts.get("document") or prompts.get("passage", "")
        self._size = int(_FILLED * self.endpoint.window)
        # One context asks for the same question's vector several times.
        self._remembered = lru_cache(maxsize=16)(lambda text: self.embed_queries([text])[0])

    def windows(self, text: str, header: str = "") -> list[str]:
        header = clipped(header, int(self._size * HEADER_SHARE))
        lead = self._document_prompt + (f"{header}\n" if header else "")
        size = max(self._size - len(estimated_token_starts(lead)), self._size // 2)
        return [lead + piece for piece in cut_windows(text, estimated_token_starts(text), size)]

    def embed(self, windows: Sequence[str]) -> Vectors:
        return self._batched(windows, is_search=False)

    def embed_query(self, text: str) -> Vectors:
        return self._remembered(text)

    def embed_queries(self, texts: Sequence[str]) -> Vectors:
        return self._batched(
            [clipped(self._query_prompt + text, self._size) for text in texts], is_search=True
        )

    def embed_quickly(self, windows: Sequence[str]) -> Vectors:
        """For someone who waits, and can do without."""
        return self._batched(windows, is_search=True)

    def _batched(self, texts: Sequence[str], *, is_search: bool) -> Vectors:
        # OpenAI refuses an empty text.
        texts, parts = [text.strip() or "." for text in texts], []
        size = min(self.endpoint.batch, _QUICK_BATCH) if is_search else self.endpoint.batch
        for start in range(0, len(texts), size):
            batch = texts[start : start + size]
            try:
                parts.append(self._fetch(batch, is_search))
            except InputRefused:
                # If this is refused too, the fault is not in the texts.
                [neutral] = self._fetch([_PROBE], is_search)
                parts.append(self._in_halves(batch, neutral, is_search))
        return quantize(np.concatenate(parts))

    def _in_halves(self, texts: list[str], neutral: Floats, is_search: bool) -> Floats:
        """The batch is too large, or a text too long. One that the server will never take must hold up no other."""
        if len(texts) > 1:
            halves = [texts[: len(texts) // 2], texts[len(texts) // 2 :]]
        elif len(text := texts[0]) > _TOO_SHORT_TO_SPLIT:
            halves = [[text[: len(text) // 2]], [text[len(text) // 2 :]]]
        else:
            return neutral[None]
        parts = []
        for half in halves:
            try:
                parts.append(self._fetch(half, is_search))
            except InputRefused:
                parts.append(self._in_halves(half, neutral, is_search))
        return np.concatenate(parts) if len(texts) > 1 else np.mean(parts, axis=0)

    def _fetch(self, texts: list[str], is_search: bool) -> Floats:
        reply = self.endpoint.post({"model": self._model, "input": texts}, is_search=is_search)
        try:
            # Gemini leaves out an index of 0.
            items = sorted(reply["data"], key=lambda item: item.get("index", 0))
            rows = np.array([item["embedding"] for item in items], np.float32)
        except (LookupError, TypeError, ValueError, AttributeError):
            raise self.endpoint.unusable() from None
        if (
            rows.ndim != 2
            or len(rows) != len(texts)
            or not np.isfinite(rows).all()
            or not rows.any(axis=1).all()
        ):
            raise self.endpoint.unusable()
        self.width = self.width or rows.shape[1]
        if rows.shape[1] != self.width:
            raise ModelUnavailable(
                f"The embedding server gives {rows.shape[1]} dimensions, and {self.name} had {self.width}. "
                "Give another model a name of its own in KNOWGATE_EMBEDDING_MODEL."
            )
        return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))
