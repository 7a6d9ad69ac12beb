"""Who gains and loses what by a change, in words. The change is made, measured, and undone unless agreed to."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from uuid import UUID

from django.db.models import QuerySet
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from accounts.actor import Actor, is_admin
from accounts.levels import Capability, label_of
from accounts.models import User
from accounts.standings import PeopleChanges, standings
from jobs.overtaking import urgent_transaction
from knowgate.web.confirming import confirm
from knowgate.web.responses import Text
from knowgate.web.stack import Request
from knowgate.web.vocabulary import TERMS
from knowledge.access.effects import Effect, Readers
from knowledge.models import Document
from knowledge.sync.grantees import folders_naming_nobody

NAMES_SHOWN = 12
_LINES_EACH_WAY = 5


def some_of(names: Iterable[str]) -> str:
    ordered = sorted(names, key=str.casefold)
    shown, more = _(", ").join(ordered[:NAMES_SHOWN]), len(ordered) - NAMES_SHOWN
    return _("%(names)s and %(more)d more") % {"names": shown, "more": more} if more > 0 else shown


def _documents(count: int) -> str:
    return ngettext("%(count)s document", "%(count)s documents", count) % {"count": f"{count:,}"}


def _who(actor: Actor, users: list[User]) -> str:
    """Only admins may list users."""
    if actor.can(Capability.ADMIN):
        return some_of(user.display_name or user.username for user in users)
    return ngettext("%(count)d user", "%(count)d users", len(users)) % {"count": len(users)}


def _shifts(actor: Actor, sentence: str, users_by_count: dict[int, list[User]]) -> Iterator[str]:
    counts = sorted(users_by_count, reverse=True)
    for count in counts[:_LINES_EACH_WAY]:
        yield sentence % {"documents": _documents(count), "who": _who(actor, users_by_count[count])}
    if rest := counts[_LINES_EACH_WAY:]:
        users = [user for count in rest for user in users_by_count[count]]
        most = _("up to %(documents)s") % {"documents": _documents(rest[0])}
        yield sentence % {"documents": most, "who": _who(actor, users)}


def effect_in_words(actor: Actor, effect: Effect) -> list[str]:
    said = []
    if effect.own_loss:
        said.append(
            _("You yourself lose access to %(documents)s.") % {"documents": _documents(effect.own_loss)}
        )
        if not actor.can(Capability.ADMIN):
            said.append(_("You cannot undo that. Ask another manager or an admin if you need to."))
    said += [
        _("The label goes down from %(old)s to %(new)s on %(documents)s.")
        % {"old": TERMS[label_of(old)], "new": TERMS[label_of(new)], "documents": _documents(count)}
        for (old, new), count in sorted(effect.lowered.items(), reverse=True)
    ]
    said += _shifts(actor, _("Access to %(documents)s opens for: %(who)s."), effect.gained)
    said += _shifts(actor, _("Access to %(documents)s ends for: %(who)s."), effect.lost)
    if effect.is_partial:
        said.append(
            _("Only the largest groups of users and documents were checked, so more may be affected.")
        )
    return said


def people_changes_in_words(changes: PeopleChanges) -> list[str]:
    lists = [
        (_("These were deactivated, and get their access back: %(who)s."), "", changes.reactivated),
        (_("These are deactivated at once, and their keys stop: %(who)s."), "", changes.deactivated),
        (
            _("These are signed out, and unlinked from their single sign-on account: %(who)s."),
            "",
            changes.unlinked,
        ),
        (_("New users: %(who)s."), "", changes.new),
        *(
            (_("The role %(role)s is given to: %(who)s."), *given)
            for given in sorted(changes.roles_given.items())
        ),
        *(
            (_("The role %(role)s is taken at once from: %(who)s."), *taken)
            for taken in sorted(changes.roles_taken.items())
        ),
    ]
    return [sentence % {"role": role, "who": some_of(names)} for sentence, role, names in lists if names]


class _People:
    """An admin's tenant before a change to its users or roles."""

    def __init__(self, actor: Actor) -> None:
        self._actor = actor
        self._standings, self._closed = standings(actor.tenant_id), folders_naming_nobody(actor.tenant_id)

    def changes(self) -> Iterator[str]:
        tenant_id = self._actor.tenant_id
        if not is_admin(self._actor.user_id):
            yield _("You yourself stop being an admin, and cannot undo that.")
        yield from people_changes_in_words(PeopleChanges.between(self._standings, standings(tenant_id)))
        if closed := folders_naming_nobody(tenant_id) - self._closed:
            yield _(
                "The access files of these synced folders have the old name. From the next sync until you "
                "correct the files, nobody can read what is in them: %(who)s."
            ) % {"who": some_of(closed)}


@contextmanager
def confirmed(
    request: Request,
    documents: QuerySet[Document] | None = None,
    *,
    named: Collection[UUID] = (),
    people: bool = False,
) -> Iterator[list[Text]]:
    """Put the change inside. It yields a list, for further consequences in the view's own words.

    `documents` are those whose readers may change, as the actor may list them, and `named` the users whom the change
    singles out. `people` is for an admin's changes to users, roles and sign-on.
    """
    actor, further = request.actor, list[Text]()
    with urgent_transaction():
        readers = None if documents is None else Readers(actor, documents, named)
        before = _People(actor) if people else None
        yield further
        said = list(before.changes()) if before else []
        confirm(request, [*said, *(effect_in_words(actor, readers.effect()) if readers else ()), *further])
