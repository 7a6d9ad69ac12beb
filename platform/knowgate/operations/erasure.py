"""Erasing a user, a document or a tenant. Access ends in the caller's transaction, and jobs do the rest."""

import logging
import shutil
from datetime import timedelta
from pathlib import Path
from uuid import UUID

from django.conf import settings
from django.core.files.storage import default_storage
from django.db import transaction
from django.utils import timezone

from accounts.actor import Actor
from accounts.administration import administering, keeping_an_admin
from accounts.audit import audit_change, audit_system_change
from accounts.models import ApiKey, IdentityProvider, KeyUse, QueryText, Tenant, UsageDay, User
from accounts.users import role_ids_of, user_get
from jobs.overtaking import urgent_transaction
from jobs.queue import enqueue
from knowgate.insights.forgetting import questions_forget
from knowgate.operations.chain import chains_of
from knowgate.operations.journal.writing import journal_catch_up
from knowgate.operations.originals import hidden_names, stored_names
from knowgate.operations.retention import delete_in_batches
from knowledge.documents.revising import document_erase
from knowledge.index.compaction import truncate_write_ahead_log
from knowledge.index.engines import all_engines
from knowledge.models import Document, KnowledgeBase, Source
from knowledge.sync.connectors.git import copy_of
from memory.erasure import derived_text_sweep
from memory.models import Memory, Thread

logger = logging.getLogger(__name__)

ERASE_USER_JOB = "operations.erase_user"
ERASE_TENANT_JOB = "operations.erase_tenant"
# A request that began before an erasure can still write its audit row or its file afterwards.
SECOND_PASS_AFTER = timedelta(minutes=10)


def user_erase(*, actor: Actor, user_id: UUID) -> None:
    with administering(actor):
        user = user_get(actor=actor, user_id=user_id)
        audit_change(
            actor=actor, action="user.erase", target=user.id, roles_removed=sorted(role_ids_of(user))
        )
        _delete_user(user)


def user_erase_as_operator(user: User) -> None:
    with keeping_an_admin(user.tenant_id):
        user_erase_unguarded(user)


def user_erase_unguarded(user: User) -> None:
    """Even the last admin, whose successor a backup may not have."""
    audit_system_change(tenant_id=user.tenant_id, action="user.erase", target=user.id)
    _delete_user(user)


def _delete_user(user: User) -> None:
    """Keys, grants, threads and memories go with the row. Documents stay, without an owner."""
    payload = {"tenant": str(user.tenant_id), "user": str(user.id)}
    user.delete()
    enqueue(ERASE_USER_JOB, payload, priority=1)
    enqueue(ERASE_USER_JOB, payload, run_at=timezone.now() + SECOND_PASS_AFTER)


def user_erasure_finish(tenant_id: UUID, user_id: UUID) -> None:
    delete_in_batches(QueryText.objects.filter(tenant_id=tenant_id, user_id=user_id))
    questions_forget(tenant_id, asker_id=user_id)
    # Other people's threads may quote a memory that this user had shared.
    derived_text_sweep(tenant_id)
    truncate_write_ahead_log()


@urgent_transaction()
def document_erase_as_operator(document: Document) -> None:
    KnowledgeBase.lock(document.tenant_id)
    document.refresh_from_db()
    document_erase(document)
    audit_system_change(tenant_id=document.tenant_id, action="document.delete", target=document.uuid)


@urgent_transaction()
def tenant_erase(tenant_id: UUID) -> None:
    Tenant.objects.filter(id=tenant_id).update(listed=False)
    User.objects.filter(tenant=tenant_id).update(is_active=False)
    ApiKey.objects.filter(user__tenant=tenant_id).delete()
    IdentityProvider.objects.filter(tenant=tenant_id).delete()
    tenant_erasure_schedule(tenant_id, timedelta())
    tenant_erasure_schedule(tenant_id, SECOND_PASS_AFTER)
    transaction.on_commit(journal_catch_up)
    # Its audit trail goes with it, so the journal and this line are the only record.
    logger.info("erasing a tenant", extra={"fields": {"tenant": tenant_id}})


def tenant_erasure_schedule(tenant_id: UUID, wait: timedelta) -> None:
    # In the indexing job's lane, which could otherwise bring a dropped index back.
    payload, lane = {"tenant": str(tenant_id)}, f"index:{tenant_id}"
    enqueue(ERASE_TENANT_JOB, payload, lane=lane, priority=2, run_at=timezone.now() + wait)


def tenant_erasure_finish(tenant_id: UUID) -> None:
    for engine in all_engines():
        engine.drop(tenant_id)
    for name in [*stored_names(tenant_id), *hidden_names(tenant_id)]:
        default_storage.delete(name)
    shutil.rmtree(Path(settings.MEDIA_ROOT, str(tenant_id)), ignore_errors=True)
    for source_id in Source.objects.filter(tenant=tenant_id).values_list("id", flat=True):
        shutil.rmtree(copy_of(source_id), ignore_errors=True)
    for model in (Memory, Thread, Document):
        delete_in_batches(model.objects.filter(tenant=tenant_id))
    delete_in_batches(QueryText.objects.filter(tenant_id=tenant_id))
    delete_in_batches(KeyUse.objects.filter(tenant_id=tenant_id))
    delete_in_batches(UsageDay.objects.filter(tenant_id=tenant_id))
    for chain in chains_of(tenant_id):
        delete_in_batches(chain.events)
        delete_in_batches(chain.seals)
    with transaction.atomic():
        Tenant.objects.filter(id=tenant_id).delete()
    truncate_write_ahead_log()
