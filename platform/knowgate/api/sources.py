from uuid import UUID

from pydantic import Field
from rest_framework.decorators import action

from knowgate.api.base import Resource, operation
from knowgate.api.hooks import Request
from knowgate.api.paging import ByRowNumber, Page, Paging
from knowledge.sync import sources
from knowledge.sync.outputs import FileView, SourceView, file_view, source_view
from knowledge.sync.preview import Preview
from knowledge.sync.report import SyncOptions, SyncReport


class FileQuery(Paging):
    problems: bool = Field(False, description="Only files with a problem or a warning.")
    closed: bool = Field(False, description="Only files whose document is closed to everybody.")


class Sources(Resource):
    tag = "Sources"
    lookup_url_kwarg = "source_id"

    @operation("list_sources", "manage")
    def list(self, request: Request, query: Paging) -> Page[SourceView]:
        return self.paginate(sources.source_list(actor=request.actor), source_view)

    @operation("read_source", "manage")
    def retrieve(self, request: Request, source_id: UUID) -> SourceView:
        return source_view(sources.source_get(actor=request.actor, source_id=source_id))

    @operation("create_source", "manage", status=201, replay=retrieve)
    def create(self, request: Request, body: sources.NewSource) -> SourceView:
        """A location under an allowed root, or one that a connection covers. Its first run is queued."""
        return source_view(sources.source_create(actor=request.actor, data=body))

    @operation("update_source", "manage")
    def partial_update(self, request: Request, source_id: UUID, body: sources.SourceChanges) -> SourceView:
        """A change of the patterns queues a run."""
        return source_view(sources.source_update(actor=request.actor, source_id=source_id, changes=body))

    @operation("delete_source", "manage", status=204)
    def destroy(self, request: Request, source_id: UUID) -> None:
        """Its documents stay. Those with mirrored permissions close."""
        sources.source_delete(actor=request.actor, source_id=source_id)

    @action(["post"], detail=False)
    @operation("preview_source", "manage")
    def preview(self, request: Request, body: sources.NewSource) -> Preview:
        """The first files that this source would have, and who could read each. It makes no source."""
        return sources.source_preview(actor=request.actor, data=body)

    @action(["post"], detail=True)
    @operation("sync_source", "manage", status=202)
    def sync(self, request: Request, source_id: UUID, body: SyncOptions | None = None) -> SourceView:
        """Queues a run. It is done when `last_run_at` has changed."""
        options = body or SyncOptions()
        return source_view(sources.source_sync(actor=request.actor, source_id=source_id, options=options))

    @action(["post"], detail=True)
    @operation("plan_source", "manage")
    def plan(self, request: Request, source_id: UUID, body: SyncOptions | None = None) -> SyncReport:
        """What a run would do now. It changes nothing."""
        return sources.source_plan(actor=request.actor, source_id=source_id, options=body or SyncOptions())

    @action(detail=True, pagination_class=ByRowNumber)
    @operation("list_source_files", "manage")
    def files(self, request: Request, source_id: UUID, query: FileQuery) -> Page[FileView]:
        """Every path that the last run saw, with its document or the reason why it has none."""
        rows = sources.source_files(
            actor=request.actor, source_id=source_id, problems_only=query.problems, closed_only=query.closed
        )
        return self.paginate(rows, file_view)
