"""The same passages in other systems, each set up as its documentation advises."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np
from django.conf import settings

from benchmarks.speed.company import DIMENSIONS, Company, Row, readers_of, title_of

os.environ["LANGSMITH_TRACING"] = "false"


def _unit(vectors: Any) -> Any:
    vectors = np.asarray(vectors, np.float32)
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _text(row: Row) -> str:
    return f"{title_of(row.document)}\n{row.text}"


def lancedb_search(company: Company) -> Callable[[str, Row], Any]:
    """Hybrid search over a full-text and an HNSW index, prefiltered by an index of each row's readers."""
    import lancedb
    import pyarrow as pa

    database = lancedb.connect(settings.HOME / "lancedb")
    if company.slug not in database.list_tables().tables:
        rows = [row for batch in company.batches() for row in batch]
        columns = {
            "text": [_text(row) for row in rows],
            "readers": [readers_of(row.document) for row in rows],
            "vector": pa.FixedSizeListArray.from_arrays(
                _unit([row.vector for row in rows]).ravel(), DIMENSIONS
            ),
        }
        table = database.create_table(company.slug, pa.table(columns))
        table.create_fts_index("text")
        table.create_scalar_index("readers", index_type="LABEL_LIST")
        table.create_index(metric="cosine", index_type="IVF_HNSW_SQ", num_partitions=1)
    table = database.open_table(company.slug)

    def search(reader: str, query: Row) -> Any:
        hybrid = table.search(query_type="hybrid").vector(_unit(query.vector)).text(query.text)
        if reader != "100%":
            hybrid = hybrid.where(f"array_has_any(readers, ['{reader}'])", prefilter=True)
        return hybrid.distance_type("cosine").limit(10).to_arrow()

    return search


def langchain_search(company: Company) -> Callable[[str], Any]:
    """An EnsembleRetriever over rank_bm25 and FAISS, with the default model in fp32. It has no access filter."""
    from langchain_classic.retrievers import EnsembleRetriever
    from langchain_community.retrievers import BM25Retriever
    from langchain_community.vectorstores import FAISS
    from langchain_core.embeddings import Embeddings
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(settings.EMBEDDING_MODEL, device="cpu", model_kwargs={"dtype": "float32"})

    class Model(Embeddings):
        def embed_documents(self, texts: list[str]) -> Any:
            return model.encode(texts, show_progress_bar=False)

        def embed_query(self, text: str) -> Any:
            return self.embed_documents([text])[0]

    rows = [row for batch in company.batches() for row in batch]
    texts = [_text(row) for row in rows]
    dense = FAISS.from_embeddings(zip(texts, _unit([row.vector for row in rows]), strict=True), Model())
    legs = [BM25Retriever.from_texts(texts, k=10), dense.as_retriever(search_kwargs={"k": 10})]
    return EnsembleRetriever(retrievers=legs).invoke
