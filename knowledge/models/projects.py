from uuid import uuid4

from django.db import models

from accounts.levels import Sensitivity
from accounts.models import Tenant, User
from knowledge.models.documents import Collection, grantable
from knowledge.models.visibility import ProjectEntryQuerySet, ProjectQuerySet


class Project(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid4)
    tenant = models.ForeignKey(Tenant, models.CASCADE)
    name = models.CharField(max_length=254)
    phase = models.CharField(max_length=254, blank=True)
    objective = models.TextField(blank=True)
    sensitivity = models.SmallIntegerField(choices=Sensitivity.choices, default=Sensitivity.INTERNAL)
    # They filter searches, and give no access.
    collections = models.ManyToManyField(Collection, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    objects = ProjectQuerySet.as_manager()

    class Meta:
        default_permissions = ()
        permissions = grantable("project")

    def __str__(self) -> str:
        return self.name


class ProjectEntry(models.Model):
    class Kind(models.TextChoices):
        PROGRESS = "progress"
        DECISION = "decision"

    id = models.UUIDField(primary_key=True, default=uuid4)
    project = models.ForeignKey(Project, models.CASCADE, related_name="entries")
    kind = models.CharField(max_length=8, choices=Kind.choices)
    text = models.TextField()
    masked_text = models.TextField()
    sensitivity = models.SmallIntegerField(choices=Sensitivity.choices)
    author = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    objects = ProjectEntryQuerySet.as_manager()
