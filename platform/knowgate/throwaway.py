"""A tenant that exists only for one measurement."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from django.db import transaction
from rich.progress import Progress

from accounts.actor import Actor, actor_for_user
from accounts.inputs import MAX_LIST_ITEMS
from accounts.models import ChangeEvent, QueryText, ReadEvent, Tenant
from accounts.tenants import NewTenant, tenant_create
from knowgate.management.waiting import wait_until_indexed
from knowledge.documents.inputs import NewText
from knowledge.documents.upload import documents_add_text
from knowledge.index.engines import all_engines
from knowledge.models import Document


@contextmanager
def throwaway_tenant() -> Iterator[Actor]:
    """Yields its admin."""
    admin = tenant_create(NewTenant(slug=f"eval-{secrets.token_hex(6)}", admin="evaluator")).user
    try:
        yield actor_for_user(admin)
    finally:
        for engine in all_engines():
            engine.drop(admin.tenant_id)
        with transaction.atomic():
            Tenant.objects.filter(id=admin.tenant_id).delete()
        for log in (ChangeEvent, ReadEvent, QueryText):
            log.objects.filter(tenant_id=admin.tenant_id).delete()


def ingest_texts(actor: Actor, items: Sequence[NewText], progress: Progress) -> list[Document]:
    """Upload as the bulk route does, and wait until all is searchable."""
    task = progress.add_task("Storing", total=len(items))
    documents: list[Document] = []
    for start in range(0, len(items), MAX_LIST_ITEMS):
        documents += documents_add_text(actor=actor, items=items[start : start + MAX_LIST_ITEMS])
        progress.update(task, completed=len(documents))
    wait_until_indexed(documents, progress)
    return documents
