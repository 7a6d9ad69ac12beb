from typing import Any

from django.http import JsonResponse
from rest_framework.decorators import action

from accounts.holds import tenant_open
from knowgate.api.base import Resource, operation
from knowgate.api.hooks import Request
from knowgate.operations import export, retention


class Privacy(Resource):
    tag = "Privacy and retention"

    @action(detail=False, url_path="retention")
    @operation("read_retention", "manage")
    def periods(self, request: Request) -> retention.Periods:
        return retention.retention_get(actor=request.actor)

    @periods.mapping.patch
    @operation("update_retention", "manage")
    def update_periods(self, request: Request, body: retention.Periods) -> retention.Periods:
        """What is past a period is deleted within the hour, for good."""
        return retention.retention_update(actor=request.actor, changes=body)

    @action(["post"], detail=False, url_path="tenant/open")
    @operation("open_tenant", "manage", status=204)
    def open_tenant(self, request: Request) -> None:
        """Serves everyone again, after a restore without a journal."""
        tenant_open(actor=request.actor)

    @action(detail=False, url_path="me/export")
    @operation("export_my_data", "manage", returns=dict[str, Any])
    def export_my_data(self, request: Request) -> JsonResponse:
        """The caller's profile, keys, threads, memories and activity."""
        return JsonResponse(
            export.person_data(actor=request.actor),
            json_dumps_params={"ensure_ascii": False},
            headers={"Content-Disposition": 'attachment; filename="knowgate-export.json"'},
        )
