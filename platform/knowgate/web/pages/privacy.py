"""Personal data: taking it away, erasing it, and how long it is kept."""

from uuid import UUID

from django import forms
from django.http import HttpResponse, JsonResponse
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from knowgate.operations.erasure import user_erase
from knowgate.operations.export import person_data
from knowgate.operations.retention import MIN_AUDIT_DAYS, Periods, retention_get, retention_update
from knowgate.web.confirming import confirm
from knowgate.web.forms import Form
from knowgate.web.responses import done, show
from knowgate.web.stack import Request


class RetentionForm(Form):
    thread_days = forms.IntegerField(label=_("Conversations"), required=False, min_value=1)
    query_days = forms.IntegerField(label=_("Questions in the audit log"), required=False, min_value=1)
    audit_days = forms.IntegerField(label=_("Audit log"), required=False, min_value=MIN_AUDIT_DAYS)


def export(request: Request) -> HttpResponse:
    return JsonResponse(
        person_data(actor=request.actor),
        json_dumps_params={"ensure_ascii": False, "indent": 2},
        headers={"Content-Disposition": 'attachment; filename="knowgate-export.json"'},
    )


@require_POST
def erase(request: Request, user_id: UUID) -> HttpResponse:
    user_erase(actor=request.actor, user_id=user_id)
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
