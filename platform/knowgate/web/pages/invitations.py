"""An admin's side of invitations and password resets."""

from uuid import UUID

from django.http import HttpResponse
from django.utils import translation
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from accounts.password_links import IssuedLink, link_create
from knowgate.http.spreadsheets import as_cell
from knowgate.web.pages.secrets import shown_once
from knowgate.web.responses import done, show
from knowgate.web.stack import Request


def handed_out(request: Request, links: list[IssuedLink], summary: str = "") -> HttpResponse:
    """Shows those that do not go by mail."""
    copied = [link for link in links if link.url]
    if mailed := len(links) - len(copied):
        summary = f"{summary} {_('Links on their way by mail: %(count)d.') % {'count': mailed}}".strip()
    if not copied:
        return done(request, summary, "users")
    table = "\n".join(f"{as_cell(link.user)}\t{link.url}" for link in copied)
    return shown_once(request, show(request, "links_made", links=copied, table=table, summary=summary))


@require_POST
def create(request: Request, user_id: UUID) -> HttpResponse:
    by_mail, language = "mail" in request.POST, translation.get_language_from_request(request)
    return handed_out(
        request, [link_create(actor=request.actor, user_id=user_id, may_mail=by_mail, language=language)]
    )
