"""The knowledge app's jobs."""

from datetime import timedelta
from uuid import UUID

from django.core.files.storage import default_storage
from django.db import transaction

from accounts.errors import Conflict
from accounts.models import Connection
from inference.runtime import ModelUnavailable
from jobs.registry import Payload, RetryLater, batch_handler, handler, periodic
from knowledge.access.sets import INDEX_JOB, mark_unindexed
from knowledge.documents.revising import COMPACT_JOB, ERASE_FILES_JOB
from knowledge.documents.versions import BUILD_JOB, START_JOB
from knowledge.index import damage
from knowledge.index.compaction import (
    EXPUNGE_JOB,
    compact_keyword_index,
    expunge_keyword_index,
    truncate_write_ahead_log,
)
from knowledge.index.indexing import index_next_batch
from knowledge.index.protocols import EngineUnavailable
from knowledge.ingest import model_switch
from knowledge.ingest.building import version_fail, versions_build
from knowledge.ingest.rereading import REREAD_JOB, version_reread
from knowledge.labelling import APPLY_RULE_JOB, rule_apply
from knowledge.models import Document, KnowledgeBase
from knowledge.sync.groups import GROUPS_JOB, groups_read, request_due_groups
from knowledge.sync.report import SyncOptions
from knowledge.sync.running import SYNC_JOB, request_due_syncs, sync_job


def _give_up_build(payload: Payload) -> None:
    version_fail(
        payload["version"],
        "internal_error",
        "Processing failed several times. The server's log has the cause.",
    )


@batch_handler(BUILD_JOB, batch_size=64, on_give_up=_give_up_build)
def build(payloads: list[Payload]) -> None:
    try:
        versions_build([payload["version"] for payload in payloads])
    except ModelUnavailable as error:
        raise RetryLater(str(error)) from error


@handler(REREAD_JOB)
def reread(payload: Payload) -> None:
    try:
        version_reread(UUID(payload["tenant"]), UUID(payload["version"]))
    except ModelUnavailable as error:
        raise RetryLater(str(error)) from error


@handler(INDEX_JOB, max_attempts=None)
def index(payload: Payload) -> None:
    try:
        index_next_batch(UUID(payload["tenant"]))
    except EngineUnavailable as error:
        raise RetryLater(str(error)) from error


@handler(damage.CHECK_JOB)
def check_indexes(payload: Payload) -> None:
    damage.check_indexes(UUID(payload["tenant"]))


periodic("knowledge.check_all_indexes", every=damage.CHECK_EVERY)(damage.check_all_indexes)


@handler(damage.MEND_JOB, max_attempts=None)
def mend_indexes(payload: Payload) -> None:
    damage.mend_step(UUID(payload["tenant"]))


@handler(START_JOB, max_attempts=None)
@transaction.atomic
def start_version(payload: Payload) -> None:
    for document in Document.objects.filter(id=payload["document"]):
        KnowledgeBase.lock(document.tenant_id)
        mark_unindexed(document.tenant_id, [document.id])


@handler(ERASE_FILES_JOB, max_attempts=None)
def erase_files(payload: Payload) -> None:
    for name in payload["files"]:
        default_storage.delete(name)
    truncate_write_ahead_log()


@handler(COMPACT_JOB, max_attempts=None)
def compact(payload: Payload) -> None:
    try:
        compact_keyword_index(UUID(payload["tenant"]))
    except EngineUnavailable as error:
        raise RetryLater(str(error)) from error


@handler(EXPUNGE_JOB, max_attempts=None)
def expunge(payload: Payload) -> None:
    try:
        expunge_keyword_index(UUID(payload["tenant"]))
    except EngineUnavailable as error:
        raise RetryLater(str(error)) from error


@handler(APPLY_RULE_JOB, max_attempts=None)
def apply_rule(payload: Payload) -> None:
    rule_apply(payload["rule"], payload["after"])


@handler(SYNC_JOB)
def sync(payload: Payload) -> None:
    options = SyncOptions(**payload["options"]) if "options" in payload else None
    try:
        sync_job(UUID(payload["source"]), options)
    except Conflict as error:
        raise RetryLater(error.detail) from error


@handler(GROUPS_JOB)
def read_groups(payload: Payload) -> None:
    for connection in Connection.objects.filter(id=payload["connection"], tenant__listed=True):
        groups_read(connection)


@periodic("knowledge.schedule", every=timedelta(seconds=20))
def schedule() -> None:
    request_due_groups()
    request_due_syncs()
    model_switch.request_switches()
    model_switch.request_released()


@handler(model_switch.SWITCH_JOB, max_attempts=None)
def switch_model(payload: Payload) -> None:
    cursor = model_switch.Cursor(payload.get("document", 0), payload["after"])
    model_switch.switch_in_background(UUID(payload["tenant"]), cursor)


@handler(model_switch.RELEASED_JOB, max_attempts=None)
def embed_released(payload: Payload) -> None:
    try:
        model_switch.embed_released()
    except ModelUnavailable as error:
        raise RetryLater(str(error)) from error


@handler(model_switch.DROP_VECTORS_JOB, max_attempts=None)
def drop_vectors(payload: Payload) -> None:
    model_switch.drop_vectors(UUID(payload["tenant"]), payload.get("after", 0))
