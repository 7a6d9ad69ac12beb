"""Which of a request's errors belong in the audit trail."""

from django.http import HttpRequest

from accounts.audit import who_is
from accounts.errors import Forbidden, NotFound
from accounts.inputs import as_uuid
from accounts.levels import KeyScope
from accounts.refusals import audit_refusal


def note_refusal(request: HttpRequest, error: BaseException, target: object = None) -> None:
    """Hidden and missing things are logged alike, so the trail tells an auditor no more than the caller."""
    actor, match = vars(request).get("actor"), request.resolver_match
    if actor is None or match is None or not isinstance(error, Forbidden | NotFound):
        return
    is_read = request.method == "GET" or vars(request).get("key_scope") == KeyScope.ASK
    ids = map(as_uuid, [target, *match.kwargs.values()])
    audit_refusal(
        "read" if is_read else "change",
        who_is(actor),
        next(filter(None, ids), None),
        code=error.code,
        route=f"{request.method} /{match.route}",
    )
