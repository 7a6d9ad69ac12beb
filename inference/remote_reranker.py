"""Scores from a rerank endpoint: Cohere's form, which vLLM, llama.cpp, Jina and Voyage follow, or TEI's."""

import math
from collections.abc import Sequence
from typing import Any

from inference.endpoint import Endpoint, InputRefused
from inference.windows import clipped, estimated_token_starts

# Shares of the window to try, for a server that counts more tokens than were estimated.
_FILLED = (0.9, 0.5, 0.25)


class RemoteReranker:
    def __init__(self, model: str, endpoint: Endpoint) -> None:
        self.model, self.endpoint = model, endpoint
        self._field = "documents"

    def scores(self, query: str, texts: Sequence[str]) -> list[float]:
        """From 0 to 1."""
        size = self.endpoint.batch
        batches = (texts[start : start + size] for start in range(0, len(texts), size))
        scores = [score for batch in batches for score in self._fitted(query, batch)]
        if all(0 <= score <= 1 for score in scores):
            return scores
        # llama.cpp gives logits.
        return [(1 + math.tanh(score / 2)) / 2 for score in scores]

    def _fitted(self, query: str, texts: Sequence[str], shares: Sequence[float] = _FILLED) -> list[float]:
        room = int(shares[0] * self.endpoint.window)
        asked = clipped(query, room // 2)
        room -= len(estimated_token_starts(asked))
        field = self._field
        body = {"model": self.model, "query": asked, field: [clipped(text, room) for text in texts]}
        try:
            return self._read(self.endpoint.post(body, is_search=True), len(texts))
        except InputRefused as error:
            if field != "texts" and "missing field `texts`" in error.complaint:
                self._field = "texts"
                return self._fitted(query, texts, shares)
            if len(shares) == 1:
                raise
            return self._fitted(query, texts, shares[1:])

    def _read(self, reply: Any, count: int) -> list[float]:
        try:
            items = reply if isinstance(reply, list) else reply.get("results") or reply["data"]
            found = {item["index"]: float(item.get("relevance_score", item.get("score"))) for item in items}
            scores = [found[index] for index in range(count)]
        except (LookupError, TypeError, ValueError, AttributeError):
            raise self.endpoint.unusable() from None
        if not all(map(math.isfinite, scores)):
            raise self.endpoint.unusable()
        return scores
