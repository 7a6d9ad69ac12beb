"""Who was served a document."""

from uuid import UUID

from django.http import HttpResponse
from django.utils.translation import gettext_lazy as _

from accounts.readers import ReadersQuery, document_readers
from knowgate.web.forms import DateField, Filters
from knowgate.web.responses import show
from knowgate.web.stack import Request
from knowledge.documents.outputs import document_titles


class PeriodForm(Filters):
    since = DateField(label=_("From"))
    until = DateField(label=_("To"))


def index(request: Request, document_id: UUID) -> HttpResponse:
    form = PeriodForm(request)
    query = ReadersQuery(document=document_id, **form.filled)
    return show(
        request,
        "readers",
        form=form,
        document_id=document_id,
        document_title=document_titles(request.actor, {document_id}).get(document_id),
        readers=document_readers(actor=request.actor, query=query),
    )
