"""Users and FAQs from a spreadsheet."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.utils import translation
from django.utils.translation import gettext_lazy as _

from accounts.actor import Actor
from accounts.errors import ServiceError
from accounts.password_links import mail_is_configured
from knowgate.web.confirming import confirm
from knowgate.web.consequences import people_changes_in_words, some_of
from knowgate.web.forms import EncodingField, Form
from knowgate.web.pages.documents import writable_collections
from knowgate.web.pages.invitations import handed_out
from knowgate.web.responses import Text, show
from knowgate.web.stack import Request
from knowledge.imports.faqs import faqs_import
from knowledge.imports.records import ImportResult
from knowledge.imports.users import UserImportResult, users_import


class ImportForm(Form):
    file = forms.FileField(label=_("CSV or Excel file"))
    encoding = EncodingField()
    dry_run = forms.BooleanField(label=_("Only check the file, and change nothing"), required=False)

    bad_rows: list[dict[str, Any]] = []

    @property
    def arguments(self) -> dict[str, Any]:
        self.cleaned_data["file"].seek(0)
        return self.cleaned_data | {"filename": self.cleaned_data["file"].name}

    def show_refusal(self, error: ServiceError) -> None:
        if error.code != "invalid_rows":
            super().show_refusal(error)
            return
        self.bad_rows = error.extra["errors"]
        self.add_error(None, _("Nothing was imported. Correct the rows below, and choose the file again."))


class FaqImportForm(ImportForm):
    field_order = ["collection", "file", "question_column", "answer_column"]
    collection = forms.ChoiceField(label=_("Collection"))
    question_column = forms.CharField(
        label=_("Heading of the questions"),
        required=False,
        max_length=254,
        help_text=_("Only if it is not found by itself."),
    )
    answer_column = forms.CharField(label=_("Heading of the answers"), required=False, max_length=254)

    def fit(self, actor: Actor) -> None:
        self.ask_for_one("collection", writable_collections(actor))


class UserImportForm(ImportForm):
    field_order = ["file", "invite", "reactivate"]
    invite = forms.BooleanField(label=_("Invite everyone in it who has not been here yet"), required=False)
    reactivate = forms.BooleanField(
        label=_("Let the file reactivate people who were deactivated"),
        required=False,
        help_text=_("Without this, an old list cannot bring back someone who has left."),
    )


def faqs(request: Request) -> HttpResponse:
    if request.method == "GET" and not writable_collections(request.actor):
        return show(request, "nowhere_to_add", title=_("Import FAQs"))
    form, result = FaqImportForm(request), None
    if form.is_valid():
        with form.showing_refusals():
            result = faqs_import(actor=request.actor, **form.arguments)
    lead = _(
        "A row for each question, with its answer. Further columns may give a category and other wordings."
    )
    return _page(request, form, result, title=_("Import FAQs"), lead=lead, cancel="documents")


def _consequences(planned: UserImportResult, *, invite: bool) -> list[Text]:
    said: list[Text] = [*people_changes_in_words(planned.changes)]
    if planned.left_inactive:
        sentence = _("The file has these as active, and they stay deactivated: %(who)s.")
        said.append(sentence % {"who": some_of(planned.left_inactive)})
    if invite and mail_is_configured():
        said.append(
            _("Those who have not been here yet get an invitation by mail, which ends any earlier one.")
        )
    elif invite:
        said.append(_("You get a link for each who has not been here yet, which ends any earlier one."))
    return said


def users(request: Request) -> HttpResponse:
    actor, form, result, findings = request.actor, UserImportForm(request), None, []
    if form.is_valid():
        with form.showing_refusals():
            rehearsal: dict[str, Any] = form.arguments | {"dry_run": True}
            planned = users_import(actor=actor, **rehearsal)
            if form.cleaned_data["dry_run"]:
                result, findings = planned, _consequences(planned, invite=False)
            else:
                confirm(request, _consequences(planned, invite=form.cleaned_data["invite"]))
                result = users_import(
                    actor=actor, language=translation.get_language_from_request(request), **form.arguments
                )
                if result.invitations:
                    summary = _("New: %(created)s. Updated: %(updated)s. Unchanged: %(unchanged)s.") % vars(
                        result
                    )
                    return handed_out(request, result.invitations, summary)
    lead = _("One row for each user, with the columns username, email, name, roles and active.")
    return _page(request, form, result, title=_("Import users"), lead=lead, cancel="users", findings=findings)


def _page(request: Request, form: ImportForm, result: ImportResult | None, **page: Any) -> HttpResponse:
    return show(request, "import", form=form, result=result, submit=_("Import"), **page)
