"""Personal data: taking it away, erasing it, and how long it is kept."""

from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpResponse, JsonResponse
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from accounts.users import user_get
from knowgate.operations.erasure import user_erase
from knowgate.operations.export import person_data, person_data_for_admin
from knowgate.operations.retention import MIN_AUDIT_DAYS, Periods, retention_get, retention_update
from knowgate.web.confirming import confirm
from knowgate.web.consequences import confirmed
from knowgate.web.forms import Form
from knowgate.web.responses import done, show
from knowgate.web.stack import Request
from knowledge.access.reach import user_reach


class RetentionForm(Form):
    thread_days = forms.IntegerField(label=_("Conversations"), required=False, min_value=1)
    query_days = forms.IntegerField(label=_("Questions in the audit log"), required=False, min_value=1)
    audit_days = forms.IntegerField(label=_("Audit log"), required=False, min_value=MIN_AUDIT_DAYS)


def export(request: Request) -> HttpResponse:
    return _download(person_data(actor=request.actor))


@require_POST
def export_of(request: Request, user_id: UUID) -> HttpResponse:
    return _download(person_data_for_admin(actor=request.actor, user_id=user_id))


def _download(data: dict[str, Any]) -> HttpResponse:
    return JsonResponse(
        data,
        json_dumps_params={"ensure_ascii": False, "indent": 2},
        headers={"Content-Disposition": 'attachment; filename="knowgate-export.json"'},
    )


@require_POST
def erase(request: Request, user_id: UUID) -> HttpResponse:
    actor = request.actor
    user, reach = user_get(actor=actor, user_id=user_id), user_reach(actor=actor, user_id=user_id)
    with confirmed(request, people=True) as further:
        user_erase(actor=actor, user_id=user_id)
        sentence = _(
            "%(name)s is erased for good, with their keys, grants, conversations and memories. "
            "Deactivating can be undone; this cannot."
        )
        further.append(sentence % {"name": user.display_name or user.username})
        if reach.personal_grants or reach.owned_documents:
            sentence = _(
                "Nobody takes over their %(personal_grants)d personal grants and %(owned_documents)d documents. "
                "Hand them over first, under Access."
            )
            further.append(sentence % reach.model_dump())
    return done(request, _("Deleted."), "users")


def _shortened(form: RetentionForm) -> list[str]:
    sentence = _("%(what)s: all that is older than %(days)d days is deleted within the hour, for good.")
    return [
        sentence % {"what": form.fields[name].label, "days": days}
        for name, days in form.changes.items()
        if days and days < (form.initial[name] or days + 1)
    ]


def retention(request: Request) -> HttpResponse:
    form = RetentionForm(request, retention_get(actor=request.actor).model_dump())
    if form.is_valid():
        with form.showing_refusals():
            confirm(request, _shortened(form))
            retention_update(actor=request.actor, changes=Periods(**form.changes))
            return done(request, _("Saved."), "retention")
    lead = _("How many days each is kept. Empty keeps it for ever.")
    return show(request, "settings", form=form, title=_("Retention"), lead=lead)
