from uuid import UUID

from rest_framework.decorators import action

from context import assistants, llms
from context.assistants import AssistantView, assistant_views
from context.llms import LlmView, llm_view
from knowgate.api.base import Resource, operation
from knowgate.api.hooks import Request
from knowgate.api.paging import Page


class Assistants(Resource):
    tag = "Assistants"
    lookup_url_kwarg = "assistant_id"

    @operation("list_assistants", "ask")
    def list(self, request: Request) -> Page[AssistantView]:
        """Those that the caller may use, and all for an admin."""
        return self.page(assistant_views(request.actor, assistants.assistant_list(actor=request.actor)))

    @operation("read_assistant", "ask")
    def retrieve(self, request: Request, assistant_id: UUID) -> AssistantView:
        found = assistants.assistant_get(actor=request.actor, assistant_id=assistant_id)
        return assistant_views(request.actor, [found])[0]

    @operation("create_assistant", "manage", status=201, replay=retrieve)
    def create(self, request: Request, body: assistants.NewAssistant) -> AssistantView:
        return assistant_views(request.actor, [assistants.assistant_create(actor=request.actor, data=body)])[
            0
        ]

    @operation("update_assistant", "manage")
    def partial_update(
        self, request: Request, assistant_id: UUID, body: assistants.AssistantChanges
    ) -> AssistantView:
        changed = assistants.assistant_update(actor=request.actor, assistant_id=assistant_id, changes=body)
        return assistant_views(request.actor, [changed])[0]

    @operation("delete_assistant", "manage", status=204)
    def destroy(self, request: Request, assistant_id: UUID) -> None:
        assistants.assistant_delete(actor=request.actor, assistant_id=assistant_id)


class Llms(Resource):
    tag = "Assistants"
    lookup_url_kwarg = "llm_id"

    @operation("list_llms", "manage")
    def list(self, request: Request) -> Page[LlmView]:
        """The installation's own is called `default`."""
        return self.page(map(llm_view, llms.llm_list(actor=request.actor)))

    @operation("read_llm", "manage")
    def retrieve(self, request: Request, llm_id: UUID) -> LlmView:
        return llm_view(llms.llm_get(actor=request.actor, llm_id=llm_id))

    @operation("create_llm", "manage", status=201, replay=retrieve, slow=True)
    def create(self, request: Request, body: llms.NewLlm) -> LlmView:
        return llm_view(llms.llm_create(actor=request.actor, data=body))

    @operation("update_llm", "manage")
    def partial_update(self, request: Request, llm_id: UUID, body: llms.LlmChanges) -> LlmView:
        return llm_view(llms.llm_update(actor=request.actor, llm_id=llm_id, changes=body))

    @operation("delete_llm", "manage", status=204)
    def destroy(self, request: Request, llm_id: UUID) -> None:
        llms.llm_delete(actor=request.actor, llm_id=llm_id)

    @action(["post"], detail=True)
    @operation("test_llm", "manage")
    def test(self, request: Request, llm_id: UUID) -> llms.LlmTest:
        """Sends it two words of no sensitivity."""
        return llms.llm_test(actor=request.actor, llm_id=llm_id)
