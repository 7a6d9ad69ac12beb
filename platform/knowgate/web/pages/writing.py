"""Writing a policy, FAQ or note in place, and changing a document's details."""

from datetime import datetime
from typing import Any
from uuid import UUID

from django import forms
from django.db import transaction
from django.http import HttpResponse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from accounts.actor import Actor
from accounts.errors import Conflict, NotFound
from accounts.inputs import as_uuid
from accounts.levels import Capability, Sensitivity
from accounts.models import Role
from jobs.overtaking import urgent_transaction
from knowgate.web.confirming import confirm
from knowgate.web.consequences import confirmed, effect_in_words
from knowgate.web.forms import (
    Checkboxes,
    DateField,
    EditForm,
    Form,
    LabelField,
    TextField,
    UserField,
    role_names,
)
from knowgate.web.markup import as_html
from knowgate.web.pages.document import frame, saved
from knowgate.web.pages.documents import writable_collections
from knowgate.web.pages.timeline import out_of_search, replacing, staying_superseded
from knowgate.web.paging import whole_number
from knowgate.web.responses import Text, show
from knowgate.web.stack import Request
from knowgate.web.vocabulary import TYPES, choices
from knowledge.access.checks import access_document
from knowledge.access.effects import Readers
from knowledge.documents.inputs import DocumentChanges, NewText
from knowledge.documents.outputs import DocumentView, version_view
from knowledge.documents.publishing import version_title
from knowledge.documents.reading import document_text, version_list, version_of
from knowledge.documents.revising import document_add_version, document_update
from knowledge.documents.scheduling import VersionChanges, version_cancel, version_update
from knowledge.documents.superseding import strands_readers
from knowledge.documents.upload import documents_add_text
from knowledge.models import Document, Need, Version
from knowledge.sensitivity.masking import mask

MAX_EDITED_CHARACTERS = 500_000


def roles_to_apply_to(actor: Actor, named: list[str] | None, *, everyone: bool) -> list[tuple[str, str]]:
    """With those that are named already, or saving would drop the ones that the actor cannot list."""
    return list((dict(role_names(actor, everyone=everyone)) | {name: name for name in named or ()}).items())


class _Details(Form):
    title = forms.CharField(label=_("Title"), max_length=1000, help_text=_("For an FAQ, the question."))
    text = TextField(
        16, label=_("Text"), max_length=MAX_EDITED_CHARACTERS, strip=False, help_text=_("Markdown works.")
    )
    type = forms.ChoiceField(label=_("Type"), choices=choices(TYPES))
    sensitivity = LabelField(_("As the collection"))
    valid_from = DateField(label=_("Valid from"), help_text=_("New text with a later date waits for it."))
    valid_until = DateField(label=_("Valid until"))
    review_date = DateField(label=_("Review on"))
    draft = forms.BooleanField(label=_("Keep as a draft"), required=False)
    applies_to = Checkboxes(
        label=_("Applies to"),
        help_text=_(
            "It comes first for these roles, and is marked for others. With none, as the collection."
        ),
    )

    def fit(self, actor: Actor) -> None:
        self.offer("applies_to", roles_to_apply_to(actor, self.initial.get("applies_to"), everyone=True))


class NewTextForm(_Details):
    field_order = ["collection"]
    collection = forms.ChoiceField(label=_("Collection"))
    supersedes = forms.ChoiceField(label=_("It supersedes"), required=False)

    def fit(self, actor: Actor) -> None:
        super().fit(actor)
        self.ask_for_one("collection", writable_collections(actor))
        earlier = Document.objects.permitted_to(actor, Need.WRITE).filter(
            uuid=self.initial["supersedes"] or UUID(int=0)
        )
        if titles := list(earlier.values_list("uuid", "masked_title")):
            self.offer("supersedes", titles, "–")
        else:
            self.drop("supersedes")


class RevisionForm(_Details, EditForm):
    sensitivity = LabelField()
    file = forms.FileField(label=_("Upload a new version"), required=False)
    owner = UserField(label=_("Owner"), required=False)
    archived = forms.BooleanField(label=_("Archived"), required=False)
    pinned_for = Checkboxes(
        label=_("Pinned for"), help_text=_("A pinned policy goes into every context of these roles.")
    )
    pin_again = forms.BooleanField(
        label=_("Pin the version in use now"),
        required=False,
        help_text=_("Until then, a newer version goes into contexts as data."),
    )

    def fit(self, actor: Actor) -> None:
        super().fit(actor)
        self.offer("pinned_for", role_names(actor))
        if not actor.can(Capability.ADMIN) or self.initial["type"] != "policy":
            self.drop("pinned_for", "pin_again")
        elif not self.initial["pinned_for"]:
            self.drop("pin_again")
        if "text" not in self.initial:
            self.drop("text")


def create(request: Request) -> HttpResponse:
    actor, given = request.actor, request.GET
    initial = {
        "type": "policy",
        "collection": given.get("collection"),
        "supersedes": as_uuid(given.get("supersedes")),
    }
    form = NewTextForm(request, initial)
    if form.is_valid():
        with form.showing_refusals():
            with confirmed(request) as further:
                document = _created(actor, form.filled, further)
            return saved(request, document.uuid)
    return show(request, "document_new", form=form, may_add=bool(writable_collections(actor)))


def _created(actor: Actor, fields: dict[str, Any], consequences: list[Text]) -> Document:
    reference = fields.pop("supersedes", None)
    [document] = documents_add_text(actor=actor, items=[NewText(**fields)])
    if document.sensitivity > actor.clearance:
        consequences.append(_("Its label is above your clearance, so you will not be able to open it again."))
    if reference:
        predecessor = access_document(actor, reference, Need.WRITE)
        consequences += replacing(document, predecessor)
        changes = DocumentChanges(supersedes=reference, allow_narrower=strands_readers(predecessor, document))
        document_update(actor=actor, document_id=document.uuid, changes=changes)
    return document


@require_POST
def preview(request: Request) -> HttpResponse:
    return HttpResponse(as_html(request.POST.get("text", "")[:MAX_EDITED_CHARACTERS]))


def _editable_text(actor: Actor, view: DocumentView, version: Version) -> dict[str, str]:
    """Nothing for a file, or where saving would write placeholders over masked values."""
    if version.file or version.size > MAX_EDITED_CHARACTERS:
        return {}
    try:
        _version, shown = document_text(actor=actor, document_id=view.id, number=version.number, to_edit=True)
    except Conflict:
        return {}
    return {"text": shown.replace("\r\n", "\n")} if shown == version.content.text else {}


def _version_to_edit(request: Request, view: DocumentView) -> Version:
    """The newest, unless that is scheduled: a correction is most often meant for today."""
    actor = request.actor
    document = access_document(actor, view.id, Need.WRITE)
    live = version_list(actor=actor, document_id=view.id).filter(retired_at=None).order_by("number")
    unscheduled = live.exclude(starts_at__isnull=False, draft=False).last()
    number = whole_number(request, "version") or (unscheduled.number if unscheduled else view.version)
    version = version_of(actor, document, number)
    if version.retired_at:
        raise NotFound("version")
    return version


def _waits(version: Version) -> bool:
    """Whether it has a description of its own, apart from the document's."""
    document = version.document
    is_behind = document.serving_version_id not in (None, version.id)
    return is_behind and bool(version.starts_at or (version.draft and not document.draft))


def _fields_of(actor: Actor, view: DocumentView, version: Version) -> dict[str, Any]:
    values = view.model_dump(include=set(RevisionForm.base_fields))
    if _waits(version):
        title = version_title(version.document, version)
        values |= {name: getattr(version, name) for name in VersionChanges.model_fields}
        values["title"] = (
            title if actor.can(Capability.UNMASK) else mask(title, version.document.collection.mask_contacts)
        )
    elif version.id == version.document.serving_version_id:
        values["draft"] = version.document.draft
    days = {name: timezone.localdate(value) for name, value in values.items() if isinstance(value, datetime)}
    if view.applies_to == []:
        values["applies_to"] = [Role.EVERYONE]
    return values | days | {"version": view.version}


def edit(request: Request, document_id: UUID) -> HttpResponse:
    actor = request.actor
    context = frame(actor, document_id)
    view = context["document"]
    version = _version_to_edit(request, view)
    form = RevisionForm(request, _fields_of(actor, view, version) | _editable_text(actor, view, version))
    if form.is_valid():
        with form.showing_refusals():
            _save(request, version, form)
            return saved(request, document_id, "document_versions" if version.starts_at else "document")
    return show(request, "document_edit", **context, form=form, edited=version_view(actor, version))


def _save(request: Request, version: Version, form: RevisionForm) -> None:
    actor, document = request.actor, version.document
    edited = {name: None if value == "" else value for name, value in form.changes.items()}
    if edited.get("applies_to") == []:
        edited["applies_to"] = None
    upload = edited.pop("file", None)
    if edited.pop("pin_again", False):
        edited["pinned_for"] = form.cleaned_data["pinned_for"]
    if upload and "text" in edited:
        raise Conflict(str(_("Either edit the text or upload a file.")), code="text_and_file")
    has_text = bool(upload) or "text" in edited
    confirm(request, _consequences(actor, version, edited, has_text=has_text))
    if has_text:
        edited = (
            _going_on_from(version)
            | edited
            | {name: form.cleaned_data[name] for name in ("draft", "archived")}
        )
    described = VersionChanges.model_fields if _waits(version) and not has_text else ()
    own = VersionChanges(**{name: edited.pop(name) for name in described if name in edited})
    with urgent_transaction():
        if own.model_fields_set:
            version_update(actor=actor, document_id=document.uuid, number=version.number, changes=own)
        if upload:
            document_add_version(
                actor=actor, document_id=document.uuid, upload=upload, changes=DocumentChanges(**edited)
            )
        elif edited:
            document_update(actor=actor, document_id=document.uuid, changes=DocumentChanges(**edited))
        # Or it would still serve on its old date, if its correction has another.
        if has_text and version.starts_at and not edited["draft"] and "valid_from" in form.changes:
            version_cancel(actor=actor, document_id=document.uuid, number=version.number)


def _going_on_from(version: Version) -> dict[str, Any]:
    """What new text keeps of the version that was on the page, where another is newer or this one waits."""
    if not _waits(version) and version.id == version.document.latest_version_id:
        return {}
    described = version if _waits(version) else version.document
    fields: dict[str, Any] = {"type": described.type, "valid_from": described.valid_from}
    if not described.valid_until or described.valid_until > timezone.now():
        fields["valid_until"] = described.valid_until
    return fields if described.title_is_guess else fields | {"title": described.title}


def _consequences(actor: Actor, version: Version, edited: dict[str, Any], *, has_text: bool) -> list[Text]:
    """Tried without the text, which changes nobody's access."""
    document, said = version.document, list[Text]()
    if "sensitivity" in edited:
        with urgent_transaction():
            readers = Readers(actor, Document.objects.filter(id=document.id))
            Document.objects.filter(id=document.id).update(sensitivity=Sensitivity.of(edited["sensitivity"]))
            said += effect_in_words(actor, readers.effect())
            transaction.set_rollback(True)
    dates = DocumentChanges(**{name: edited.get(name) for name in ("valid_from", "valid_until")})
    is_ahead = dates.valid_from and dates.valid_from > timezone.now()
    if not _waits(version) and not (has_text and is_ahead):
        said += out_of_search(Document(valid_from=dates.valid_from, valid_until=dates.valid_until))
    if version.starts_at and "valid_from" in edited and not is_ahead:
        said.append(
            _("Version %(number)d takes over now, for everyone who may read the document.")
            % {"number": version.number}
        )
    if edited.get("archived"):
        said += staying_superseded(actor, [document])
    return said
