"""The one definition of who may see and do what. Every read of knowledge starts from these querysets."""

from enum import StrEnum
from functools import lru_cache
from typing import Any, Self
from uuid import UUID

from django.apps import apps
from django.db.models import BooleanField, Exists, F, Func, OuterRef, Q, QuerySet
from django.db.models.functions import Now

from accounts.actor import Actor
from accounts.levels import Capability, KeyScope


class Need(StrEnum):
    """Each permission includes those before it."""

    READ = "read"
    WRITE = "write"
    MANAGE = "manage"

    def codename(self, kind: str) -> str:
        return f"{self}_{kind}"

    def is_open_to(self, actor: Actor) -> bool:
        """Whether the actor's key lets them use a grant of this kind."""
        return self is Need.READ or (not actor.read_only and actor.scope >= KeyScope.of(self))


# Building the condition takes longer than running it, and a request needs the same one many times.
@lru_cache(maxsize=256)
def _granted(actor: Actor, kind: str, field: str, need: Need) -> Q:
    """Whether the user, or a role of theirs, holds a guardian grant on the `kind` that `field` refers to."""
    if actor.is_sync:
        return _synced_by(actor.user_id, kind, field)
    grant = Q(content_object=OuterRef(field))
    if need is not Need.READ:
        grant &= Q(permission__codename__in=[need.codename(kind), Need.MANAGE.codename(kind)])
    to_users = apps.get_model("knowledge", f"{kind}usergrant").objects
    to_roles = apps.get_model("knowledge", f"{kind}rolegrant").objects
    return Q(Exists(to_roles.filter(grant, group__in=sorted(actor.role_ids)))) | Q(
        Exists(to_users.filter(grant, user=actor.user_id))
    )


def _synced_by(source_id: UUID, kind: str, field: str) -> Q:
    """A sync holds no grant. It works on its collection, and on its documents wherever they were moved."""
    source = apps.get_model("knowledge", "source").objects.filter(id=source_id)
    if kind != "document":
        return Q(Exists(source.filter(collection=OuterRef(field))))
    files = apps.get_model("knowledge", "sourcefile").objects.filter(
        source=source_id, document=OuterRef(field)
    )
    return Q(Exists(source.filter(collection=OuterRef("collection_id")))) | Q(Exists(files))


@lru_cache(maxsize=256)
def _passes(actor: Actor) -> Q:
    """Whether the row has no rule, or one that was confirmed lately and whose every gate admits the actor.

    Nobody is exempt, admins included. `knowledge.access.catalogue` reckons the same for many rules at once.
    """
    if actor.is_sync:
        return Q()
    if not actor.principals:
        return Q(rule=None)
    return Q(rule=None) | Q(
        _PassesRule(F("rule"), Now(), principals=", ".join(map(str, sorted(actor.principals))))
    )


class _PassesRule(Func):
    """No deny matches unless an allow ahead of it in its gate does. Every gate ends in a deny for all.

    Written out, because the ORM would take longer to build it for each reader than a search takes.
    """

    output_field = BooleanField()

    def as_sql(self, compiler: Any, connection: Any, *_: Any, **__: Any) -> Any:
        (rule, _none), (now, parameters) = map(compiler.compile, self.get_source_expressions())
        mine = self.extra["principals"]
        sql = f"""EXISTS (
            SELECT 1 FROM knowledge_rule mirrored JOIN knowledge_source origin ON origin.id = mirrored.source_id
            WHERE mirrored.id = {rule} AND origin.confirmed_until > {now} AND NOT EXISTS (
                SELECT 1 FROM knowledge_ruleentry denial
                WHERE denial.rule_id = mirrored.id AND NOT denial.allows
                AND (denial.principal_id IS NULL OR denial.principal_id IN ({mine})) AND NOT EXISTS (
                    SELECT 1 FROM knowledge_ruleentry ahead
                    WHERE ahead.rule_id = mirrored.id AND ahead.gate = denial.gate
                    AND ahead.position < denial.position AND ahead.allows AND ahead.principal_id IN ({mine})
                    AND (ahead.until IS NULL OR ahead.until > {now}))))"""
        return sql, [*parameters, *parameters]


def _within(actor: Actor, field: str) -> Q:
    """Whether the actor is in the readership that `field` refers to, if it refers to one."""
    if actor.can(Capability.ADMIN) or actor.is_sync:
        return Q()  # Or text whose readers have all left would be lost. They still need a grant.
    members = apps.get_model("knowledge", "readershipmember").objects.filter(
        readership=OuterRef(field), grantee__in=[actor.user_id, *sorted(actor.role_ids)]
    )
    if actor.collection_ids is not None:
        members = members.filter(readership__collection__in=actor.collection_ids)
    return Q(**{field: None}) | Q(Exists(members))


class GuardedQuerySet(QuerySet[Any]):
    def _rule(self, actor: Actor, need: Need) -> Q:
        raise NotImplementedError

    def _of_tenant(self, actor: Actor) -> Self:
        return self.filter(tenant=actor.tenant_id)

    def permitted_to(self, actor: Actor, need: Need) -> Self:
        return self._granted_to(actor, need)

    def _granted_to(self, actor: Actor, need: Need) -> Self:
        if not actor.is_active or not need.is_open_to(actor):
            return self.none()
        rows = self._of_tenant(actor).filter(self._rule(actor, need))
        return rows._granted_to(actor.preview_by, need) if actor.preview_by else rows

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
            may_write = Need.WRITE.is_open_to(actor)
            writes = self._cleared_and_granted(actor, Need.WRITE) if may_write else Q(pk=None)
            rule &= (Q(draft=False) | writes) & _within(actor, "readership")
        return rule

    def permitted_to(self, actor: Actor, need: Need) -> Self:
        """A source's rule comes on top of everything else, so grants and labels can only narrow it."""
        return self._granted_to(actor, need).filter(*map(_passes, filter(None, (actor, actor.preview_by))))

    def known_to(self, actor: Actor) -> Self:
        """Those that are readable, and those of a writer who came after the text that still serves."""
        return self.readable_by(actor) | self.permitted_to(actor, Need.WRITE)

    def listable_by(self, actor: Actor) -> Self:
        return self._of_tenant(actor) if actor.can(Capability.ADMIN) else self.known_to(actor)

    def _cleared_and_granted(self, actor: Actor, need: Need) -> Q:
        inherited = Q(inherit_access=True) & _granted(actor, "collection", "collection_id", need)
        rule = Q(sensitivity__lte=actor.clearance) & (inherited | _granted(actor, "document", "pk", need))
        if not actor.is_sync:
            rule &= Q(closed="")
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

    def searchable_but_for_rules(self, actor: Actor) -> Self:
        """Only for scopes, which judge the rules themselves."""
        return self._granted_to(actor, Need.READ).in_force()

    def pending_access(self) -> Self:
        # As a subquery, this reads the small partial index and not every document of the tenant.
        return self.filter(id__in=self.model.objects.filter(access_pending=True).values("id"))


class VersionQuerySet(QuerySet[Any]):
    def readable_by(self, actor: Actor) -> Self:
        """Those whose text the actor may be shown. Opening one that does not serve also needs `write`."""
        document = apps.get_model("knowledge", "document").objects.filter(id=OuterRef("document_id"))
        reads = Q(Exists(document.readable_by(actor)))
        writes = Q(Exists(document.permitted_to(actor, Need.WRITE)))
        kept = (
            Q(sensitivity__lte=actor.clearance)
            & _within(actor, "readership")
            & _within(actor, "last_readership")
            & _passes(actor)
        )
        serves = Q(Exists(document.filter(serving_version=OuterRef("id"))))
        served = Q(published_at__isnull=False, draft=False)
        rows = self.filter(((serves | (served & kept)) & reads) | (~serves & kept & writes))
        return rows.readable_by(actor.preview_by) if actor.preview_by else rows


class ProjectQuerySet(GuardedQuerySet):
    def _rule(self, actor: Actor, need: Need) -> Q:
        return Q(sensitivity__lte=actor.clearance) & _granted(actor, "project", "pk", need)


class ProjectEntryQuerySet(QuerySet[Any]):
    def readable_by(self, actor: Actor) -> Self:
        """Half of readable. `memory.provenance.readable_entries` adds the check of their sources."""
        projects = apps.get_model("knowledge", "project").objects.readable_by(actor)
        return self.filter(project__in=projects, sensitivity__lte=actor.clearance)
