"""Sources and their files as an admin sees them. Paths are masked, as titles are."""

from datetime import datetime
from uuid import UUID

from pydantic import BaseModel, Field

from knowledge.documents.outputs import Failure
from knowledge.models import Source, SourceFile
from knowledge.sensitivity.masking import mask
from knowledge.sync.report import HELD, SyncReport
from knowledge.sync.state import Stage


class RunProgress(BaseModel):
    stage: Stage
    done: int = Field(description="Files taken in, or while listing, found.")
    total: int | None


class SourceView(BaseModel):
    id: UUID
    location: str
    collection: UUID
    collection_name: str
    interval_minutes: int | None
    connection: str | None
    include: list[str]
    exclude: list[str]
    encoding: str
    mirror_permissions: bool
    permissions_minutes: int
    confirmed_until: datetime | None = Field(description="After this, its mirrored permissions admit nobody.")
    running: bool
    progress: RunProgress | None
    last_run_at: datetime | None
    next_run_at: datetime | None
    error: Failure | None
    counts: dict[str, int] = Field(description="Files by what the last run did with them.")


class FileView(BaseModel):
    path: str
    status: str = Field(description="Its document's, or skipped, closed, archived or deleted.")
    document: UUID | None
    problem: Failure | None
    warnings: list[str]
    change: str | None = Field(
        description="The last thing that a run did to it, such as new, changed or removed."
    )
    changed_at: datetime | None


def source_view(source: Source) -> SourceView:
    return SourceView(
        id=source.id,
        location=source.location,
        collection=source.collection_id,
        collection_name=source.collection.name,
        interval_minutes=source.interval_minutes,
        connection=source.connection.name if source.connection else None,
        include=source.include,
        exclude=source.exclude,
        encoding=source.encoding,
        mirror_permissions=source.mirrors_permissions,
        permissions_minutes=source.permissions_minutes,
        confirmed_until=source.confirmed_until,
        running=source.resume_at is not None,
        progress=source.progress,
        last_run_at=source.last_run_at,
        next_run_at=source.next_run_at,
        error=Failure(code=source.error_code, detail=mask(source.error_detail))
        if source.error_code
        else None,
        counts=source.last_counts,
    )


def file_view(file: SourceFile) -> FileView:
    document = file.document
    version = document.latest_version if document else None
    code, detail = file.problem_code, file.problem_detail
    if version and not code:
        code, detail = version.error_code, version.error_detail
    if document and version:
        status = "archived" if document.archived_at else "closed" if document.closed else version.status
        if status == "closed" and not code:
            code, detail = document.closed, "It is closed, because the last listing did not have it."
    elif code in HELD:
        status = "held"
    else:
        status = "deleted" if document else "skipped"
    return FileView(
        path=mask(file.path),
        status=status,
        document=document.uuid if document and version else None,
        problem=Failure(code=code, detail=mask(detail)) if code else None,
        warnings=version.warnings if version else [],
        change=file.change or None,
        changed_at=file.changed_at,
    )


def masked_report(report: SyncReport) -> SyncReport:
    steps = [
        step.model_copy(update={"path": mask(step.path), "detail": mask(step.detail)})
        for step in report.steps
    ]
    error = report.error and Failure(code=report.error.code, detail=mask(report.error.detail))
    return report.model_copy(update={"steps": steps, "error": error})
