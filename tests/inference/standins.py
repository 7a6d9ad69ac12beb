"""Embedding and rerank servers on loopback, with the limits that TEI documents."""

import json
import secrets

from tests.fake_embedder import WordEmbedder
from tests.sync.standins.server import Reply, StandIn

KEY = "hush"


class ModelServer(StandIn):
    most_texts = 8
    # It counts more than Knowgate can estimate, and refuses what is too long.
    most_characters = 600
    # How it reranks: as vLLM, as TEI, or with llama.cpp's logits.
    form = "vllm"
    width = None
    is_down = False

    def __init__(self):
        super().__init__()
        self.model, self.bodies = f"model-{secrets.token_hex(4)}", []

    @property
    def received(self):
        return json.dumps(self.bodies, ensure_ascii=False).lower()

    def answer(self, address, headers, body):
        self.bodies.append(request := json.loads(body))
        if self.is_down or (self.faults and self.faults.pop()):
            return Reply({"error": "Model is overloaded"}, status=429, headers={"Retry-After": "0"})
        if headers["Authorization"] != f"Bearer {KEY}":
            return Reply(status=401)
        field = "input" if address == "/v1/embeddings" else "texts" if self.form == "tei" else "documents"
        if field not in request:
            return Reply(f"Failed to deserialize the JSON body: missing field `{field}`".encode(), status=422)
        texts = request[field]
        if len(texts) > self.most_texts or any(len(text) > self.most_characters for text in texts):
            return Reply({"error": "Input validation error"}, status=413)
        if not all(texts) or any("poison" in text for text in texts):
            return Reply({"error": "Refused"}, status=400)
        return self._embeddings(texts) if field == "input" else self._scores(texts)

    def _embeddings(self, texts):
        vectors = (WordEmbedder(self.model).embed_query(text)[: self.width] + 0.01 for text in texts)
        data = [{"index": index, "embedding": vector.tolist()} for index, vector in enumerate(vectors)]
        return Reply({"data": data[::-1]})

    def _scores(self, texts):
        """It likes what says `bonus`."""
        good, bad = (7.5, -9.0) if self.form == "llama.cpp" else (0.99, 0.0)
        scores = sorted(
            enumerate(good if "bonus" in text else bad for text in texts), key=lambda each: -each[1]
        )
        if self.form == "tei":
            return Reply([{"index": index, "score": score} for index, score in scores])
        return Reply({"results": [{"index": index, "relevance_score": score} for index, score in scores]})
