import asyncio
from typing import Any, Unpack

from langchain_core.callbacks import AsyncCallbackManagerForRetrieverRun, CallbackManagerForRetrieverRun
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever

from knowgate_client.clients import Knowgate
from knowgate_client.types import SearchOptions, SearchResult


def _document(result: SearchResult) -> Document:
    ours = {
        "document_id": str(result.document.id),
        "title": result.document.title,
        "source": result.passage.url,
        "heading": result.passage.heading,
        "location": result.passage.location,
        "sensitivity": result.document.sensitivity,
        "relevance": result.relevance,
    }
    return Document(result.text, id=str(result.passage.id), metadata=result.document.metadata | ours)


class KnowgateRetriever(BaseRetriever):
    """The passages that the client's person may read. `invoke` takes the search options too, for one call."""

    client: Knowgate
    options: dict[str, Any]

    def __init__(self, client: Knowgate, **options: Unpack[SearchOptions]) -> None:
        fields: dict[str, Any] = {"client": client, "options": options}
        super().__init__(**fields)

    def _search(self, query: str, options: dict[str, Any]) -> list[Document]:
        return [_document(result) for result in self.client.search(query, **self.options | options).results]

    def _get_relevant_documents(
        self, query: str, *, run_manager: CallbackManagerForRetrieverRun, **options: Any
    ) -> list[Document]:
        return self._search(query, options)

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: AsyncCallbackManagerForRetrieverRun, **options: Any
    ) -> list[Document]:
        return await asyncio.to_thread(self._search, query, options)
