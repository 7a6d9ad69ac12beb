from rest_framework.decorators import action

from context.packing import budget
from context.prompts import intents, templates
from knowgate.api.base import Resource, operation
from knowgate.api.hooks import Request
from knowgate.api.paging import Page


class Templates(Resource):
    tag = "Prompts"
    lookup_url_kwarg = "name"

    @operation("list_templates", "manage")
    def list(self, request: Request) -> Page[templates.TemplateVersion]:
        return self.page(templates.template_list(actor=request.actor))

    @operation("read_template", "manage")
    def retrieve(self, request: Request, name: str) -> templates.TemplateVersion:
        return templates.template_versions(actor=request.actor, name=name)[0]

    @action(detail=True)
    @operation("list_template_versions", "manage")
    def versions(self, request: Request, name: str) -> Page[templates.TemplateVersion]:
        return self.page(templates.template_versions(actor=request.actor, name=name))

    @operation("save_template", "manage")
    def update(self, request: Request, name: str, body: templates.TemplateInput) -> templates.TemplateVersion:
        """Adds a version, unless the newest has this body."""
        return templates.template_save(actor=request.actor, name=name, data=body)

    @operation("delete_template", "manage", status=204)
    def destroy(self, request: Request, name: str) -> None:
        templates.template_delete(actor=request.actor, name=name)


class Intents(Resource):
    tag = "Prompts"
    lookup_url_kwarg = "name"

    @operation("list_intents", "ask")
    def list(self, request: Request) -> Page[intents.Intent]:
        return self.page(intents.intent_list(actor=request.actor))

    @operation("read_intent", "ask")
    def retrieve(self, request: Request, name: str) -> intents.Intent:
        return intents.intent_get(actor=request.actor, name=name)

    @operation("save_intent", "manage")
    def update(self, request: Request, name: str, body: intents.IntentInput) -> intents.Intent:
        return intents.intent_save(actor=request.actor, name=name, data=body)

    @operation("delete_intent", "manage", status=204)
    def destroy(self, request: Request, name: str) -> None:
        intents.intent_delete(actor=request.actor, name=name)


class BudgetProfiles(Resource):
    tag = "Prompts"
    lookup_url_kwarg = "name"

    @operation("list_budget_profiles", "ask")
    def list(self, request: Request) -> Page[budget.Profile]:
        return self.page(budget.profile_list(actor=request.actor))

    @operation("read_budget_profile", "ask")
    def retrieve(self, request: Request, name: str) -> budget.Profile:
        return budget.profile_get(actor=request.actor, name=name)

    @operation("save_budget_profile", "manage")
    def update(self, request: Request, name: str, body: budget.ProfileInput) -> budget.Profile:
        """The profile called `default` serves requests that name none."""
        return budget.profile_save(actor=request.actor, name=name, data=body)

    @operation("delete_budget_profile", "manage", status=204)
    def destroy(self, request: Request, name: str) -> None:
        budget.profile_delete(actor=request.actor, name=name)
