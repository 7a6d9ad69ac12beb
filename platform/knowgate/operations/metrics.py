"""/metrics, for Prometheus. No series names a tenant, a user or a document."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from django.conf import settings
from django.db import DatabaseError
from django.db.models import Count, Min, Sum
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.crypto import constant_time_compare

from accounts.models import ChangeEvent, ReadEvent, UsageDay
from accounts.usage import COST_UNIT
from jobs.models import Job
from jobs.timing import prometheus
from knowgate.http.problems import problem
from knowledge.models import Document

_HELP = {
    "knowgate_request_seconds": "Time until a response starts, by route and status.",
    "knowgate_stage_seconds": "Time in each stage of searches, contexts, ingestion and jobs.",
}


class _Everything:
    def collect(self) -> Iterator[Any]:
        from prometheus_client.multiprocess import MultiProcessCollector

        files = [str(path) for path in settings.METRICS_DIR.parent.glob("*/*.db")]
        for family in MultiProcessCollector.merge(files):
            family.documentation = _HELP.get(family.name, "")
            yield family
        try:
            backlog, is_up = [*_backlog(), *_usage()], True
        except DatabaseError:
            backlog, is_up = [], False
        yield from backlog
        yield _gauge("knowgate_database_up", "Whether the database answered.", value=is_up)


def _gauge(name: str, description: str, **options: Any) -> Any:
    from prometheus_client.core import GaugeMetricFamily

    return GaugeMetricFamily(name, description, **options)


def _backlog() -> Iterator[Any]:
    jobs = _gauge("knowgate_jobs", "Jobs that are queued, running or given up.", labels=["kind", "state"])
    for kind, state, count in Job.objects.values_list("kind", "state").annotate(Count("id")):
        jobs.add_metric([kind, state], count)
    yield jobs
    now = timezone.now()
    due = Job.objects.filter(state=Job.State.QUEUED, run_at__lte=now).aggregate(since=Min("run_at"))["since"]
    yield _gauge(
        "knowgate_job_wait_seconds",
        "How long the oldest due job has waited.",
        value=(now - (due or now)).total_seconds(),
    )
    yield _gauge(
        "knowgate_unindexed_documents",
        "Documents whose last change has not reached the indexes.",
        value=Document.objects.filter(unindexed_changes__gt=0).count(),
    )
    yield _gauge(
        "knowgate_unsealed_audit_rows",
        "Audit rows that the hash chain does not cover yet.",
        value=sum(log.objects.filter(seal=None).count() for log in (ChangeEvent, ReadEvent)),
    )


def _usage() -> Iterator[Any]:
    from prometheus_client.core import CounterMetricFamily

    labels = ["by", "id", "name"]
    answers = CounterMetricFamily("knowgate_answers", "Answers given.", labels=labels)
    tokens = CounterMetricFamily(
        "knowgate_llm_tokens", "Tokens used by language models.", labels=[*labels, "side"]
    )
    cost = CounterMetricFamily("knowgate_llm_cost", "Their cost, in the prices' currency.", labels=labels)
    columns = ("requests", "prompt_tokens", "completion_tokens", "cost")
    sums = UsageDay.objects.values_list("kind", "subject", "name").annotate(*(Sum(name) for name in columns))
    totals: dict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
    for kind, subject, name, *counts in sums:
        # A key's name may be its person's.
        series = ("all", "", "") if kind == "day" else (kind, str(subject), "" if kind == "key" else name)
        totals[series].update(dict(zip(columns, counts, strict=True)))
    for series, total in totals.items():
        answers.add_metric(series, total["requests"])
        cost.add_metric(series, total["cost"] / COST_UNIT)
        for side in ("prompt", "completion"):
            tokens.add_metric([*series, side], total[f"{side}_tokens"])
    yield from (answers, tokens, cost)


def metrics(request: HttpRequest) -> HttpResponse:
    if not settings.METRICS_TOKEN:
        return problem(404, "not_found", "Metrics are off. KNOWGATE_METRICS_TOKEN turns them on.")
    if not constant_time_compare(
        request.headers.get("Authorization", ""), f"Bearer {settings.METRICS_TOKEN}"
    ):
        return problem(401, "unauthenticated", "Send the metrics token as `Authorization: Bearer TOKEN`.")
    library = prometheus()
    return HttpResponse(
        library.generate_latest(_Everything()), content_type="text/plain; version=0.0.4; charset=utf-8"
    )


def forget_ended_processes() -> None:
    """Each process leaves a file. Call when the server starts, which resets the counters anyway."""
    for path in settings.METRICS_DIR.glob("*_*.db") if os.name == "posix" else []:
        try:
            os.kill(int(path.stem.rpartition("_")[2]), 0)
        except ProcessLookupError:
            path.unlink(missing_ok=True)
        except PermissionError:
            continue
