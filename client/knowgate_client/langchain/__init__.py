"""A retriever and an agent middleware. They need the `langchain` extra."""

from knowgate_client.langchain.middleware import KnowgateMiddleware, thread_of
from knowgate_client.langchain.retriever import KnowgateRetriever

__all__ = ["KnowgateMiddleware", "KnowgateRetriever", "thread_of"]
