"""The sample companies, which are fiction, and their loader."""

from pathlib import Path
from typing import Any

import yaml
from django.core.files import File
from django.db import transaction

from accounts.actor import Actor, actor_for_user
from accounts.models import Tenant
from accounts.roles import NewRole, role_create
from accounts.tenants import NewTenant, tenant_create
from accounts.users import NewUser, user_create
from context.assistants import NewAssistant, assistant_create
from knowledge.collections import NewCollection, collection_create
from knowledge.documents.inputs import DocumentChanges, NewFile
from knowledge.documents.revising import document_update
from knowledge.documents.upload import document_add_file
from knowledge.projects import NewProject, project_create
from memory.longterm.entries import NewEntry, entry_create

FOLDER = Path(__file__).parent


def read_sample() -> dict[str, Any]:
    return dict(yaml.safe_load((FOLDER / "company.yaml").read_text(encoding="utf-8")))


@transaction.atomic
def load_sample() -> None:
    """Adds the sample tenants that are not there yet. Their documents are left queued."""
    for tenant in read_sample()["tenants"]:
        if not Tenant.objects.filter(slug=tenant["slug"]).exists():
            _load_tenant(tenant)


def _load_tenant(tenant: dict[str, Any]) -> None:
    admin = tenant_create(NewTenant(slug=tenant["slug"], name=tenant["name"], admin=tenant["admin"]))
    actor = actor_for_user(admin.user)
    for role in tenant.get("roles", []):
        role_create(actor=actor, data=NewRole(**role))
    for user in tenant.get("users", []):
        user_create(actor=actor, data=NewUser(**user))
    for collection in tenant["collections"]:
        collection_create(actor=actor, data=NewCollection(**collection))
    for document in tenant["documents"]:
        _load_document(actor, **document)
    for project in tenant.get("projects", []):
        _load_project(actor, **project)
    for assistant in tenant.get("assistants", []):
        assistant_create(actor=actor, data=NewAssistant(**assistant))


def _load_document(actor: Actor, *, file: str, pinned_for: list[str] | None = None, **fields: Any) -> None:
    with (FOLDER / file).open("rb") as content:
        document = document_add_file(actor=actor, data=NewFile(**fields), upload=File(content, file))
    if pinned_for:
        document_update(
            actor=actor, document_id=document.uuid, changes=DocumentChanges(pinned_for=pinned_for)
        )


def _load_project(actor: Actor, *, entries: list[dict[str, Any]], **fields: Any) -> None:
    project = project_create(actor=actor, data=NewProject(**fields))
    for entry in entries:
        entry_create(actor=actor, project_id=project.id, data=NewEntry(**entry))
