from uuid import UUID

from django.http import HttpResponse
from pydantic import Field
from rest_framework.decorators import action

from accounts.actor import actor_preview
from accounts.inputs import Input, Reference
from knowgate.api.base import Resource, as_json, operation
from knowgate.api.hooks import Request
from knowledge.retrieval import settings
from knowledge.retrieval.evaluation import Question, Scores, evaluate
from knowledge.retrieval.outputs import SearchView, search_view
from knowledge.retrieval.search import SearchRequest, search
from memory.threads.transcripts import actor_for_call, thread_record_versions

MAX_QUESTIONS = 200


class SearchBody(SearchRequest):
    assistant: Reference | None = Field(None, description="Only its collections.")
    thread: UUID | None = Field(
        None, description="Later replies in this thread then depend on what was served."
    )


class Evaluation(Input):
    questions: list[Question] = Field(min_length=1, max_length=MAX_QUESTIONS)
    user: Reference | None = Field(
        None, description="For admins: search what both they and this user may read."
    )


class Search(Resource):
    tag = "Search"

    @operation("search_passages", "ask", returns=SearchView)
    def create(self, request: Request, body: SearchBody) -> HttpResponse:
        response = search(actor=actor_for_call(request.actor, body.assistant, body.thread), request=body)
        if body.thread:
            served = [(found.served.document.id, found.served.document.version) for found in response.results]
            thread_record_versions(actor=request.actor, thread_id=body.thread, versions=served)
        return as_json(search_view(response))

    @action(["post"], detail=False)
    @operation("evaluate_search", "manage")
    def evaluation(self, request: Request, body: Evaluation) -> dict[str, Scores]:
        """Scores the fusion and each leg on your own questions."""
        actor = actor_preview(actor=request.actor, user=body.user) if body.user else request.actor
        return evaluate(actor=actor, questions=body.questions)

    @action(detail=False, url_path="settings")
    @operation("read_search_settings", "manage")
    def read_settings(self, request: Request) -> settings.SearchSettings:
        return settings.search_settings_get(actor=request.actor)

    @read_settings.mapping.patch
    @operation("update_search_settings", "manage")
    def update_settings(
        self, request: Request, body: settings.SearchSettingsChanges
    ) -> settings.SearchSettings:
        return settings.search_settings_update(actor=request.actor, changes=body)
