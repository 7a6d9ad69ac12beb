"""A typed client for Knowgate's REST API."""

from knowgate_client.clients import AsyncKnowgate, Knowgate
from knowgate_client.errors import KnowgateError

__all__ = ["AsyncKnowgate", "Knowgate", "KnowgateError"]
