"""llama.cpp's server with small models: one to chat, one to embed and one to rerank."""

import os

import requests

from deploy.services.downloads import LLAMA_PACKAGES, conda_program, gguf_model
from deploy.services.process import FIRST_PORT, HOST, Command, Server

THREADS = os.environ.get("SERVICES_THREADS", "1")


class _Llama(Server):
    model: str
    options: str
    # Of the settings that point at it.
    prefix: str

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}/v1"

    def prepare(self) -> None:
        pass

    def environment(self) -> dict[str, str]:
        return {"MKL_NUM_THREADS": THREADS}

    def command(self) -> Command:
        program = conda_program("llama-server", "llama", LLAMA_PACKAGES)
        usual = f"--host {HOST} --port {self.port} --api-key-file password --offline --no-webui -np 1 -t {THREADS}"
        return [program, "--model", gguf_model(self.model), *usual.split(), *self.options.split()]

    def probe(self) -> None:
        requests.get(f"{self.url}/health", timeout=5).raise_for_status()

    def settings(self) -> dict[str, str]:
        values = {"URL": self.url, "MODEL": self.model, "KEY": self.password}
        return {f"KNOWGATE_{self.prefix}_{name}": value for name, value in values.items()}


class Chat(_Llama):
    name, prefix = "chat", "LLM"
    port = FIRST_PORT + 9
    model = "ibm-granite/granite-4.0-350m"
    options = "--ctx-size 8192 --jinja --temp 0 --cache-ram 0"


class Embeddings(_Llama):
    name, prefix = "embeddings", "EMBEDDING"
    port = FIRST_PORT + 10
    model = "sentence-transformers/all-MiniLM-L6-v2"
    options = "--embeddings --pooling mean"


class Reranker(_Llama):
    name, prefix = "reranker", "RERANK"
    port = FIRST_PORT + 11
    model = "cross-encoder/ms-marco-MiniLM-L6-v2"
    options = "--reranking"
