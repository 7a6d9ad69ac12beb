from rest_framework.decorators import action

from knowgate.api.base import Resource, operation
from knowgate.api.hooks import Request
from knowledge.ingest import encodings
from knowledge.ingest.rereading import RereadRequest, RereadStatus, reread_start, reread_status


class Rereading(Resource):
    tag = "Documents"

    @operation("read_reread_status", "manage")
    def list(self, request: Request, query: RereadRequest) -> RereadStatus:
        return reread_status(actor=request.actor, request=query)

    @operation("start_reread", "manage", status=202)
    def create(self, request: Request, body: RereadRequest) -> RereadStatus:
        """Reads again, in the background, the originals that an earlier release read. No version is added."""
        return reread_start(actor=request.actor, request=body)


class Files(Resource):
    tag = "Documents"

    @action(detail=False, url_path="settings")
    @operation("read_file_settings", "manage")
    def read_settings(self, request: Request) -> encodings.FileSettings:
        return encodings.file_settings_get(actor=request.actor)

    @read_settings.mapping.patch
    @operation("update_file_settings", "manage")
    def update_settings(
        self, request: Request, body: encodings.FileSettingsChanges
    ) -> encodings.FileSettings:
        return encodings.file_settings_update(actor=request.actor, changes=body)
