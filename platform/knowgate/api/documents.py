from functools import partial
from typing import Any
from uuid import UUID

from django.core.files.uploadedfile import UploadedFile
from django.db.models import Subquery
from django.http import FileResponse
from django.utils.http import quote_etag
from pydantic import BaseModel, Field
from rest_framework.decorators import action

from accounts.inputs import MAX_LIST_ITEMS, Input
from knowgate.api.base import Resource, operation
from knowgate.api.grants import expected_tags
from knowgate.api.hooks import Request
from knowgate.api.paging import ByRowNumber, Page, Paging
from knowledge.access.checks import access_document
from knowledge.access.grants import grant_warnings, grants_tag, if_grants_are, resolve_grants, stored_grants
from knowledge.documents import reading, revising, scheduling, upload
from knowledge.documents.inputs import (
    DocumentChanges,
    DocumentFields,
    DocumentFilters,
    Encoding,
    NewFile,
    NewText,
)
from knowledge.documents.originals import document_original
from knowledge.documents.outputs import DocumentView, VersionView, document_get, document_views, version_view
from knowledge.models import Document


class DocumentQuery(DocumentFilters, Paging):
    pass


class Bulk(Input):
    documents: list[NewText] = Field(min_length=1, max_length=MAX_LIST_ITEMS)


class BulkOut(BaseModel):
    results: list[DocumentView]


class NewVersion(DocumentFields):
    encoding: Encoding = Field("", description="Of a text, CSV, HTML or mail file, such as gbk.")


class WhichVersion(Input):
    version: int | None = Field(None, ge=1, le=2**31 - 1, description="The serving one, if left out.")


class TextOut(BaseModel):
    text: str
    version: int


def _changed(request: Request, document: Document, data: DocumentFields | None = None) -> DocumentView:
    view = document_views(request.actor, [document])[0]
    if data and data.grants:
        view.warnings += grant_warnings(document, resolve_grants(request.actor, data.grants))
    return view


class InOrderOfArrival(ByRowNumber):
    """The cursor holds a UUID, because a row's number would tell how many documents there are."""

    def fetch(self, rows: Any, position: Any, count: int) -> Any:
        return super().fetch(
            rows, position and Subquery(Document.objects.filter(uuid=position).values("id")), count
        )

    def position_after(self, row: Document) -> str:
        return str(row.uuid)


class Documents(Resource):
    tag = "Documents"
    lookup_url_kwarg = "document_id"
    pagination_class = InOrderOfArrival

    @operation("list_documents", "ask")
    def list(self, request: Request, query: DocumentQuery) -> Page[DocumentView]:
        """Admins also see the titles of documents that they may not read, with `permission: null`."""
        rows = self.paginate_queryset(reading.document_list(actor=request.actor, filters=query))
        return self.page(document_views(request.actor, rows))

    @operation("read_document", "ask")
    def retrieve(self, request: Request, document_id: UUID) -> DocumentView:
        return document_get(actor=request.actor, document_id=document_id)

    @operation("create_document", "write", status=202, replay=retrieve, slow=True)
    def create(
        self, request: Request, body: NewText | None = None, form: NewFile | None = None, file: Any = None
    ) -> DocumentView:
        """Stores the text or file at once, and makes it searchable in the background. Poll its `status`."""
        if form:
            return _changed(
                request, upload.document_add_file(actor=request.actor, data=form, upload=file), form
            )
        assert body
        return _changed(request, upload.documents_add_text(actor=request.actor, items=[body])[0], body)

    @action(["post"], detail=False)
    @operation("create_documents", "write", status=202, replay=retrieve, slow=True)
    def bulk(self, request: Request, body: Bulk) -> BulkOut:
        """All of them or none. A problem document names the first one that was refused."""
        created = upload.documents_add_text(actor=request.actor, items=body.documents)
        return BulkOut(results=document_views(request.actor, created))

    @operation("update_document", "write", conditional=True)
    def partial_update(self, request: Request, document_id: UUID, body: DocumentChanges) -> DocumentView:
        actor, expected = request.actor, expected_tags(request)
        with if_grants_are(actor, access_document(actor, document_id, need=None), expected):
            document = revising.document_update(actor=actor, document_id=document_id, changes=body)
            if expected:
                self.headers["ETag"] = quote_etag(grants_tag(stored_grants(document)))
        return _changed(request, document, body)

    @operation("delete_document", "manage", status=204)
    def destroy(self, request: Request, document_id: UUID) -> None:
        """Erases the document with all its versions. To take it out of search and keep it, archive it."""
        revising.document_delete(actor=request.actor, document_id=document_id)

    @action(detail=True)
    @operation("read_text", "ask")
    def text(self, request: Request, document_id: UUID, query: WhichVersion) -> TextOut:
        """What was extracted, as Markdown."""
        version, text = reading.document_text(
            actor=request.actor, document_id=document_id, number=query.version
        )
        return TextOut(text=text, version=version.number)

    @action(detail=True)
    @operation("download_original", "ask")
    def file(self, request: Request, document_id: UUID, query: WhichVersion) -> FileResponse:
        name, content = document_original(actor=request.actor, document_id=document_id, number=query.version)
        return FileResponse(
            content, as_attachment=True, filename=name, content_type="application/octet-stream"
        )

    @action(["post"], detail=True)
    @operation("retry_document", "write", status=202)
    def retry(self, request: Request, document_id: UUID) -> DocumentView:
        return _changed(request, revising.document_retry(actor=request.actor, document_id=document_id))


class Versions(Resource):
    tag = "Documents"
    lookup_url_kwarg = "number"

    def _document(self, request: Request, document_id: UUID, created: UUID) -> DocumentView:
        return document_get(actor=request.actor, document_id=document_id)

    @operation("list_versions", "ask")
    def list(self, request: Request, document_id: UUID, query: Paging) -> Page[VersionView]:
        versions = reading.version_list(actor=request.actor, document_id=document_id)
        return self.paginate(versions, partial(version_view, request.actor))

    @operation("create_version", "write", status=202, replay=_document, slow=True)
    def create(
        self, request: Request, document_id: UUID, form: NewVersion, file: UploadedFile
    ) -> DocumentView:
        """A file becomes the next version. For text, PATCH the document."""
        changes = DocumentChanges(**form.model_dump(exclude_unset=True, exclude={"encoding"}))
        document = revising.document_add_version(
            actor=request.actor, document_id=document_id, upload=file, changes=changes, encoding=form.encoding
        )
        return _changed(request, document, form)

    @operation("update_version", "write")
    def partial_update(
        self, request: Request, document_id: UUID, number: int, body: scheduling.VersionChanges
    ) -> VersionView:
        """For one that waits: a draft, or a scheduled one."""
        version = scheduling.version_update(
            actor=request.actor, document_id=document_id, number=number, changes=body
        )
        return version_view(request.actor, version)

    @operation("cancel_version", "write", status=204)
    def destroy(
        self, request: Request, document_id: UUID, number: int, query: scheduling.Cancellation
    ) -> None:
        """One that waits will never serve. It stays in the history."""
        scheduling.version_cancel(
            actor=request.actor, document_id=document_id, number=number, allow_wider=query.allow_wider
        )

    @action(["post"], detail=True)
    @operation("restore_version", "write", status=202, replay=_document, slow=True)
    def restore(self, request: Request, document_id: UUID, number: int) -> DocumentView:
        """The version's content becomes the next version."""
        document = revising.document_restore(actor=request.actor, document_id=document_id, number=number)
        return _changed(request, document)
