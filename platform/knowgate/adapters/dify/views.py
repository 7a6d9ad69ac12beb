"""Dify's External Knowledge API."""

from itertools import accumulate
from typing import Any

from django.http import HttpRequest, HttpResponse
from pydantic import Field

from accounts.errors import NotFound, ServiceError, Unauthenticated
from accounts.inputs import Reference
from knowgate.adapters.dify.conditions import MetadataCondition
from knowgate.adapters.endpoints import LenientInput, json_response, read_body
from knowgate.http.authentication import NoCredentials, authenticate
from knowledge.access.scope import SearchFilters
from knowledge.retrieval.gate import ServedPassage
from knowledge.retrieval.search import Query, SearchRequest, search

EVERYTHING = "all"
PROJECT_PREFIX = "project:"


class RetrievalSetting(LenientInput):
    top_k: int = Field(4, ge=1, le=100)
    score_threshold: float | None = Field(None, ge=0, le=1)


class Retrieval(LenientInput):
    knowledge_id: Reference
    query: Query
    retrieval_setting: RetrievalSetting = RetrievalSetting()
    metadata_condition: MetadataCondition | None = None

    @property
    def filters(self) -> SearchFilters | None:
        if self.knowledge_id == EVERYTHING:
            return None
        if self.knowledge_id.startswith(PROJECT_PREFIX):
            return SearchFilters(project=self.knowledge_id.removeprefix(PROJECT_PREFIX))
        return SearchFilters(collections=[self.knowledge_id])


def refusal(error: ServiceError) -> HttpResponse:
    # Dify's check on saving lets a 401 pass, so a bad key has to be a 403.
    status = 403 if isinstance(error, Unauthenticated) else error.status
    if isinstance(error, NoCredentials):
        code = 1001
    else:
        code = 1002 if status == 403 else 2001 if isinstance(error, NotFound) else status
    return json_response({"error_code": code, "error_msg": error.detail}, status)


def _record(served: ServedPassage, score: float) -> dict[str, Any]:
    document, passage = served.document, served.passage
    ours = {
        "document_id": str(document.id),
        "document_name": document.title,
        "segment_id": str(passage.id),
        "url": passage.url,
        "heading": passage.heading,
        "location": passage.location,
        "sensitivity": document.sensitivity,
    } | ({"source_url": document.source_url} if document.source_url else {})
    return {
        "content": served.text,
        "score": score,
        "title": document.title,
        "metadata": document.metadata | ours,
    }


def retrieve(request: HttpRequest) -> HttpResponse:
    actor = authenticate(request)
    if request.body.strip() in (b"", b"{}"):
        return json_response({"records": []})  # the check on saving
    body = read_body(request, Retrieval)
    setting, condition = body.retrieval_setting, body.metadata_condition
    results = search(
        actor=actor,
        request=SearchRequest(
            query=body.query,
            top_k=setting.top_k,
            min_relevance=setting.score_threshold or 0,
            filters=body.filters,
        ),
        metadata_test=condition if condition and condition.conditions else None,
    ).results
    # Dify sorts by score again. Lifting each to the best below it keeps the order that the fusion found.
    scores = list(accumulate((result.relevance for result in reversed(results)), max))[::-1]
    return json_response(
        {"records": [_record(result.served, score) for result, score in zip(results, scores, strict=True)]}
    )
