"""The one definition of who may see and do what. Every read of knowledge starts from these querysets."""

from enum import StrEnum
from typing import Any, Self

from django.apps import apps
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Now

from accounts.actor import Actor
from accounts.levels import Capability


class Need(StrEnum):
    """Each permission includes those before it."""

    READ = "read"
    WRITE = "write"
    MANAGE = "manage"

    def codename(self, kind: str) -> str:
        return f"{self}_{kind}"


def _granted(actor: Actor, kind: str, field: str, need: Need) -> Q:
    """Whether the user, or a role of theirs, holds a guardian grant on the `kind` that `field` refers to."""
    grant = Q(content_object=OuterRef(field))
    if need is not Need.READ:
        grant &= Q(permission__codename__in=[need.codename(kind), Need.MANAGE.codename(kind)])
    to_users = apps.get_model("knowledge", f"{kind}usergrant").objects
    to_roles = apps.get_model("knowledge", f"{kind}rolegrant").objects
    return Q(Exists(to_roles.filter(grant, group__in=sorted(actor.role_ids)))) | Q(
        Exists(to_users.filter(grant, user=actor.user_id))
    )


class GuardedQuerySet(QuerySet[Any]):
    def _rule(self, actor: Actor, need: Need) -> Q:
        raise NotImplementedError

    def _of_tenant(self, actor: Actor) -> Self:
        return self.filter(tenant=actor.tenant_id)

    def permitted_to(self, actor: Actor, need: Need) -> Self:
        if not actor.is_active or (actor.read_only and need is not Need.READ):
            return self.none()
        rows = self._of_tenant(actor).filter(self._rule(actor, need))
        return rows.permitted_to(actor.preview_by, need) if actor.preview_by else rows

    def readable_by(self, actor: Actor) -> Self:
        return self.permitted_to(actor, Need.READ)

    def listable_by(self, actor: Actor) -> Self:
        """Admins also see the titles of what they cannot read, so that they can repair its grants."""
        return self._of_tenant(actor) if actor.can(Capability.ADMIN) else self.readable_by(actor)


class CollectionQuerySet(GuardedQuerySet):
    def _of_tenant(self, actor: Actor) -> Self:
        return super()._of_tenant(actor).filter(deleted_at=None)

    def _rule(self, actor: Actor, need: Need) -> Q:
        rule = _granted(actor, "collection", "pk", need)
        return rule if actor.collection_ids is None else rule & Q(id__in=actor.collection_ids)


class DocumentQuerySet(GuardedQuerySet):
    def _of_tenant(self, actor: Actor) -> Self:
        return super()._of_tenant(actor).filter(deleted_at=None)

    def _rule(self, actor: Actor, need: Need) -> Q:
        rule = self._cleared_and_granted(actor, need)
        if need is Need.READ:
            writes = Q(pk=None) if actor.read_only else self._cleared_and_granted(actor, Need.WRITE)
            rule &= Q(draft=False) | writes
        return rule

    def _cleared_and_granted(self, actor: Actor, need: Need) -> Q:
        inherited = Q(inherit_access=True) & _granted(actor, "collection", "collection_id", need)
        rule = Q(sensitivity__lte=actor.clearance) & (inherited | _granted(actor, "document", "pk", need))
        return rule if actor.collection_ids is None else rule & Q(collection__in=actor.collection_ids)

    def in_force(self) -> Self:
        # The database's clock keeps the SQL the same from one request to the next, so the gate can reuse it.
        return self.filter(
            Q(valid_from=None) | Q(valid_from__lte=Now()),
            Q(valid_until=None) | Q(valid_until__gte=Now()),
            Q(superseded_at=None) | Q(superseded_at__gt=Now()),
            draft=False,
            archived_at=None,
        )

    def searchable_by(self, actor: Actor) -> Self:
        """A field that this depends on must also be part of `knowledge.access.sets.access_key`."""
        return self.readable_by(actor).in_force()


class ProjectQuerySet(GuardedQuerySet):
    def _rule(self, actor: Actor, need: Need) -> Q:
        return Q(sensitivity__lte=actor.clearance) & _granted(actor, "project", "pk", need)


class ProjectEntryQuerySet(QuerySet[Any]):
    def readable_by(self, actor: Actor) -> Self:
        projects = apps.get_model("knowledge", "project").objects.readable_by(actor)
        return self.filter(project__in=projects, sensitivity__lte=actor.clearance)
