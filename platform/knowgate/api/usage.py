from django.http import HttpResponse
from rest_framework.decorators import action

from accounts.usage import UsageQuery, UsageRow, usage_report
from knowgate.api.base import Resource, operation
from knowgate.api.hooks import Request
from knowgate.api.paging import Page
from knowgate.http.spreadsheets import models_as_csv


class Usage(Resource):
    tag = "Assistants"

    @operation("list_usage", "manage")
    def list(self, request: Request, query: UsageQuery) -> Page[UsageRow]:
        """For admins and auditors. A person's use counts for each of their roles, so roles overlap."""
        return self.page(usage_report(actor=request.actor, query=query))

    @action(detail=False)
    @operation("export_usage", "manage")
    def export(self, request: Request, query: UsageQuery) -> HttpResponse:
        """The same as CSV."""
        return models_as_csv(f"usage-by-{query.by}", UsageRow, usage_report(actor=request.actor, query=query))
