"""The dashboard's figures, from the log of reads and the state of the documents."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from uuid import UUID

from django.db.models import Count, Q, QuerySet
from django.utils import timezone

from accounts.actor import Actor
from accounts.levels import Capability
from accounts.models import ApiKey, QueryText, ReadEvent
from knowgate.evaluation.handbook import comparable
from knowgate.insights.models import CuratedQuestion
from knowledge.documents.reading import document_list
from knowledge.models import Version

QUERY_ACTIONS = ("search", "context", "answer")
# A busy day's percentiles come from this many of its last queries.
LATENCY_SAMPLE = 500
_MISSES_GROUPED = 5000
_LISTED = 8
# 0.1.0 logged no confidence, and served nothing below this relevance.
_FOUND_NOTHING = Q(detail__confidence="none") | (
    ~Q(detail__has_key="confidence") & Q(detail__relevance__lt=0.4)
)


@dataclass(frozen=True)
class Day:
    date: date
    queries: int
    found_nothing: int
    median_ms: float | None
    p95_ms: float | None


@dataclass(frozen=True)
class Usage:
    days: list[Day]
    people: int

    @property
    def queries(self) -> int:
        return sum(day.queries for day in self.days)

    @property
    def found_nothing(self) -> int:
        return sum(day.found_nothing for day in self.days)

    @property
    def last_busy_day(self) -> Day | None:
        return next((day for day in reversed(self.days) if day.median_ms is not None), None)


@dataclass(frozen=True)
class MissedQuestion:
    id: UUID
    text: str
    times: int
    confidence: str
    last_asked: datetime


def _midnight(day: date) -> datetime:
    return timezone.make_aware(datetime.combine(day, time.min))


def _delegating_keys(actor: Actor) -> list[UUID]:
    return list(
        ApiKey.objects.filter(user__tenant=actor.tenant_id, delegate=True).values_list("id", flat=True)
    )


def _queries(actor: Actor, delegating: list[UUID], first: date, last: date) -> QuerySet[ReadEvent]:
    """Without test runs and trials. A row that came via someone, but through no delegating key, is an admin's."""
    return ReadEvent.objects.filter(
        Q(via_id=None) | Q(key_id__in=delegating),
        ~Q(detail__has_key="test_run"),
        tenant_id=actor.tenant_id,
        action__in=QUERY_ACTIONS,
        at__gte=_midnight(first),
        at__lt=_midnight(last + timedelta(days=1)),
    )


def _last_days(count: int) -> list[date]:
    return [timezone.localdate() - timedelta(days=ago) for ago in reversed(range(count))]


def _percentile(ascending: Sequence[float], share: float) -> float | None:
    return ascending[int(len(ascending) * share)] if ascending else None


def _day(actor: Actor, delegating: list[UUID], day: date) -> Day:
    queries = _queries(actor, delegating, day, day)
    counts = queries.aggregate(all=Count("*"), missed=Count("action", filter=_FOUND_NOTHING))
    timed = queries.filter(detail__has_key="milliseconds").order_by("-at")
    times = sorted(timed.values_list("detail__milliseconds", flat=True)[:LATENCY_SAMPLE])
    return Day(day, counts["all"], counts["missed"], _percentile(times, 0.5), _percentile(times, 0.95))


def usage(*, actor: Actor, days: int) -> Usage:
    """Searches, contexts and answers. An answer's time leaves out the language model's."""
    actor.require(Capability.ADMIN)
    period, delegating = _last_days(days), _delegating_keys(actor)
    people = _queries(actor, delegating, period[0], period[-1]).values("user_id").distinct().count()
    return Usage([_day(actor, delegating, day) for day in period], people)


def missed_questions(*, actor: Actor, days: int, limit: int = _LISTED) -> list[MissedQuestion]:
    """The most frequent of the recent questions that found nothing sure, and that no curator has dealt with."""
    actor.require(Capability.AUDIT)
    period = _last_days(days)
    missed = _queries(actor, _delegating_keys(actor), period[0], period[-1]).filter(
        _FOUND_NOTHING | Q(detail__confidence="low")
    )
    events = missed.order_by("-at")[:_MISSES_GROUPED]
    confidence = dict(events.values_list("id", "detail__confidence"))
    texts = QueryText.objects.filter(event_id__in=events.values("id")).order_by("-at")
    groups = defaultdict(list)
    for logged in texts:
        groups[comparable(logged.text)].append(logged)
    for question in CuratedQuestion.objects.filter(tenant=actor.tenant_id).values_list("question", flat=True):
        groups.pop(comparable(question), None)
    return [
        MissedQuestion(
            last.event_id, last.text, 1 + len(earlier), confidence.get(last.event_id) or "none", last.at
        )
        for last, *earlier in sorted(groups.values(), key=len, reverse=True)[:limit]
    ]


def documents_by_status(*, actor: Actor) -> dict[str, int]:
    actor.require(Capability.ADMIN)
    counted = document_list(actor=actor).values_list("latest_version__status").annotate(Count("id"))
    return dict.fromkeys(Version.Status.values, 0) | dict(counted)
