"""Guardian object permissions with direct foreign keys: one row per object and grantee."""

from typing import Any

from django.db import models
from guardian.models import GroupObjectPermissionBase, UserObjectPermissionBase

from accounts.models import Role
from knowledge.models.documents import Collection, Document
from knowledge.models.projects import Project


class UserGrant(UserObjectPermissionBase):
    class Meta:
        abstract = True
        constraints = [models.UniqueConstraint(fields=["content_object", "user"], name="%(class)s_unique")]


class RoleGrant(GroupObjectPermissionBase):
    group = models.ForeignKey(Role, models.CASCADE)  # type: ignore[assignment]

    class Meta:
        abstract = True
        constraints = [models.UniqueConstraint(fields=["content_object", "group"], name="%(class)s_unique")]


class CollectionUserGrant(UserGrant):
    content_object = models.ForeignKey(Collection, models.CASCADE, related_name="user_grants", db_index=False)


class CollectionRoleGrant(RoleGrant):
    content_object = models.ForeignKey(Collection, models.CASCADE, related_name="role_grants", db_index=False)


class DocumentUserGrant(UserGrant):
    content_object = models.ForeignKey(Document, models.CASCADE, related_name="user_grants", db_index=False)


class DocumentRoleGrant(RoleGrant):
    content_object = models.ForeignKey(Document, models.CASCADE, related_name="role_grants", db_index=False)


class ProjectUserGrant(UserGrant):
    content_object = models.ForeignKey(Project, models.CASCADE, related_name="user_grants", db_index=False)


class ProjectRoleGrant(RoleGrant):
    content_object = models.ForeignKey(Project, models.CASCADE, related_name="role_grants", db_index=False)


GRANT_MODELS: dict[type[models.Model], tuple[Any, Any]] = {
    Collection: (CollectionUserGrant, CollectionRoleGrant),
    Document: (DocumentUserGrant, DocumentRoleGrant),
    Project: (ProjectUserGrant, ProjectRoleGrant),
}
