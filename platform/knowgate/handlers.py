"""The jobs that cross every app."""

from datetime import timedelta
from uuid import UUID

from inference.runtime import ModelUnavailable
from jobs.registry import Payload, RetryLater, handler, periodic
from knowgate.insights import running, runs
from knowgate.operations import erasure, remasking
from knowgate.operations.chain import seal_all
from knowgate.operations.journal.writing import journal_catch_up
from knowgate.operations.retention import retention_apply
from knowledge.index.compaction import truncate_write_ahead_log
from knowledge.index.protocols import EngineUnavailable

periodic("operations.seal_audit", every=timedelta(minutes=1))(seal_all)
periodic("operations.journal", every=timedelta(minutes=1))(journal_catch_up)
periodic("insights.nightly_runs", every=timedelta(minutes=15))(running.nightly_runs_queue)


@handler(
    runs.RUN_JOB,
    max_attempts=2,
    on_give_up=lambda payload: running.run_fail(payload["run"], "The server's log has the cause."),
)
def run_test_questions(payload: Payload) -> None:
    running.run_perform(payload["run"])


@periodic("operations.retention", every=timedelta(hours=1))
def apply_retention() -> None:
    retention_apply()
    truncate_write_ahead_log()


@handler(erasure.ERASE_USER_JOB, max_attempts=None)
def erase_user(payload: Payload) -> None:
    erasure.user_erasure_finish(UUID(payload["tenant"]), UUID(payload["user"]))


@handler(erasure.ERASE_TENANT_JOB, max_attempts=None)
def erase_tenant(payload: Payload) -> None:
    try:
        erasure.tenant_erasure_finish(UUID(payload["tenant"]))
    except EngineUnavailable as error:
        raise RetryLater(str(error)) from error


@handler(remasking.REMASK_JOB)
def mask_again(payload: Payload) -> None:
    try:
        remasking.remask_step(**payload)
    except ModelUnavailable as error:
        raise RetryLater(str(error)) from error
