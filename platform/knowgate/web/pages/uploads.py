"""Files and folders in. The page's script sends them one at a time, and then asks how they are doing."""

from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from accounts.actor import Actor
from accounts.inputs import as_uuid
from accounts.levels import Sensitivity
from knowgate.web.forms import EncodingField, Form, LabelField
from knowgate.web.pages.documents import writable_collections
from knowgate.web.paging import PAGE_SIZE
from knowgate.web.problems import in_words
from knowgate.web.responses import show
from knowgate.web.stack import Request
from knowgate.web.vocabulary import LABELS, TYPES, choices
from knowledge.documents.inputs import NewFile
from knowledge.documents.outputs import DocumentView, document_views
from knowledge.documents.reading import document_list
from knowledge.documents.upload import document_add_file
from knowledge.imports.archives.importing import ArchiveImport, ArchiveResult, archive_import
from knowledge.imports.archives.listing import is_archive
from knowledge.ingest.parsing import MAX_FILE_BYTES


class UploadForm(Form):
    collection = forms.ChoiceField(label=_("Collection"))
    sensitivity = LabelField(_("As the collection"))
    type = forms.ChoiceField(
        label=_("Type"), required=False, choices=[("", _("Document")), *choices(TYPES[1:])]
    )
    replace = forms.BooleanField(
        label=_("A file whose path is already in the collection becomes a new version"), required=False
    )
    encoding = EncodingField()
    file = forms.FileField(label=_("File"))
    path = forms.CharField(required=False, widget=forms.HiddenInput)

    def fit(self, actor: Actor) -> None:
        self.collections = writable_collections(actor)
        self.ask_for_one("collection", self.collections)
        # Files are sent as they are dropped, so the consequence has to stand in the choice itself.
        above = _("%(label)s (above your clearance: you could not open it)")
        labels = [
            (code, above % {"label": text} if Sensitivity.of(code) > actor.clearance else text)
            for code, text in choices(LABELS)
        ]
        self.offer("sensitivity", labels, _("As the collection"))


def upload(request: Request) -> HttpResponse:
    form = UploadForm(request, {"collection": request.GET.get("collection"), "replace": True})
    if not form.is_bound:
        return show(request, "upload", form=form, most_bytes=MAX_FILE_BYTES)
    data = form.filled
    file, path = data.pop("file"), data.pop("path", None)
    if is_archive(file.name):
        result = archive_import(actor=request.actor, data=ArchiveImport(**data), upload=file)
        return JsonResponse(_unpacked(result))
    if data.pop("replace"):
        data["external_id"] = path or file.name
    encoding = data.pop("encoding", "")
    document = document_add_file(
        actor=request.actor, data=NewFile(**data), upload=file, default_encoding=encoding
    )
    return JsonResponse(_links(document.uuid))


def _links(stored: UUID) -> dict[str, Any]:
    return {
        "id": stored,
        "url": reverse("document", args=[stored]),
        "retry": reverse("document_retry", args=[stored]),
    }


def _unpacked(result: ArchiveResult) -> dict[str, Any]:
    left_out = sorted((file for file in result.results if file.problem), key=lambda file: file.outcome)
    stored = (file for file in result.results if file.outcome != "unchanged")
    return {
        "html": render_to_string("web/parts/archive.html", {"result": result, "left_out": left_out}),
        "files": [{"path": file.path, **_links(file.document)} for file in stored if file.document],
    }


def status(request: Request) -> HttpResponse:
    ids = list(filter(None, map(as_uuid, request.GET.getlist("id")[:PAGE_SIZE])))
    documents = list(document_list(actor=request.actor).filter(uuid__in=ids))
    return JsonResponse({str(view.id): _status(view) for view in document_views(request.actor, documents)})


def _status(view: DocumentView) -> dict[str, str]:
    if view.error:
        return {"status": view.status, "error": in_words(view.error.code, view.error.detail)}
    return {
        "status": view.status,
        "html": render_to_string("web/parts/upload_status.html", {"document": view}),
    }
