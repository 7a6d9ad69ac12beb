"""What language models are used for and what that costs, summed by day as it happens. Quotas read the same sums."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from functools import cached_property
from typing import Literal, Self
from uuid import UUID

from django.db import connections, router
from django.db.models import Max, Sum
from django.utils import timezone
from pydantic import BaseModel, Field, model_validator

from accounts.actor import Actor
from accounts.errors import LimitReached
from accounts.inputs import Input
from accounts.levels import Capability
from accounts.models import ApiKey, Llm, Role, UsageDay
from inference.chat import Usage

By = Literal["day", "assistant", "key", "role", "llm"]
Subject = tuple[By, UUID, str]

COUNTS = (
    "requests",
    "prompt_tokens",
    "completion_tokens",
    "estimated_tokens",
    "cost",
    "helpful",
    "unhelpful",
)
COST_UNIT = 10**9
NOBODY, NOBODY_NAME = UUID(int=0), "(none)"
_TEST_RUNS = (UUID(int=2), "(test runs)")


@dataclass
class Meter:
    """For one piece of work, such as an answer with its rewritten question and its fallbacks."""

    actor: Actor
    total: Counter[str] = field(default_factory=Counter)

    @cached_property
    def _key(self) -> ApiKey | None:
        return ApiKey.objects.filter(id=self.actor.key_id).first() if self.actor.key_id else None

    @cached_property
    def _subjects(self) -> list[Subject]:
        actor, key = self.actor, self._key
        if actor.is_test_run:
            return [("assistant", *_TEST_RUNS), ("key", *_TEST_RUNS), ("role", *_TEST_RUNS)]
        assistant = (actor.assistant.id, actor.assistant.name) if actor.assistant else (NOBODY, NOBODY_NAME)
        roles = list(Role.objects.filter(id__in=actor.role_ids).values_list("id", "name"))
        return [
            ("assistant", *assistant),
            ("key", key.id, key.name or key.prefix) if key else ("key", NOBODY, NOBODY_NAME),
            *(("role", id_, name) for id_, name in roles or [(NOBODY, NOBODY_NAME)]),
        ]

    def count(self, llm: Llm | None = None, **counts: int) -> None:
        self.total.update(counts)
        of_model: list[Subject] = [("llm", llm.id, llm.name)] if llm else []
        _add(self.actor.tenant_id, [("day", NOBODY, ""), *self._subjects, *of_model], counts)

    def note(self, llm: Llm, usage: Usage) -> None:
        prompt, completion = usage.prompt_tokens, usage.completion_tokens
        per_million = prompt * llm.prompt_price + completion * llm.completion_price
        self.count(
            llm,
            prompt_tokens=prompt,
            completion_tokens=completion,
            estimated_tokens=(prompt + completion) * usage.estimated,
            cost=round(per_million * COST_UNIT / 1e6),
        )

    def check_quotas(self) -> None:
        """Call before a model is asked. A call that starts within the quota may end past it."""
        today = timezone.localdate()
        for kind, holder in (("key", self._key), ("assistant", self.actor.assistant)):
            if holder is None or holder.tokens_per_day is None or self.actor.is_test_run:
                continue
            rows = UsageDay.objects.filter(tenant_id=self.actor.tenant_id, kind=kind, day=today)
            used = rows.filter(subject=holder.id).values_list("prompt_tokens", "completion_tokens").first()
            if sum(used or ()) >= holder.tokens_per_day:
                ends_at = timezone.make_aware(datetime.combine(today + timedelta(days=1), time.min))
                raise LimitReached(
                    f"The {kind} has used its {holder.tokens_per_day:,} tokens a day. "
                    f"It gets more at {ends_at.isoformat()}.",
                    code="quota_exceeded",
                    limit=holder.tokens_per_day,
                    ends_at=ends_at,
                )


def _add(tenant_id: UUID, subjects: list[Subject], counts: dict[str, int]) -> None:
    """One statement, because the ORM cannot add to a row that it may also have to insert."""
    connection, table = connections[router.db_for_write(UsageDay)], UsageDay._meta.db_table
    columns, today = ("tenant_id", "kind", "day", "subject", "name", *COUNTS), timezone.localdate()
    fields = {field.name: field for field in UsageDay._meta.fields}
    # Sorted, so that two writers lock the rows in the same order.
    rows = [
        (tenant_id, kind, today, subject, name, *(counts.get(column, 0) for column in COUNTS))
        for kind, subject, name in sorted(subjects)
    ]
    values = ", ".join([f"({', '.join(['%s'] * len(columns))})"] * len(rows))
    sums = ", ".join(f"{column} = {table}.{column} + excluded.{column}" for column in COUNTS)
    with connection.cursor() as cursor:
        cursor.execute(
            f"INSERT INTO {table} ({', '.join(columns)}) VALUES {values} "
            f"ON CONFLICT (tenant_id, kind, day, subject) DO UPDATE SET name = excluded.name, {sums}",
            [
                fields[column].get_db_prep_value(value, connection)
                for row in rows
                for column, value in zip(columns, row, strict=True)
            ],
        )


class UsageQuery(Input):
    by: By = "day"
    since: date | None = None
    until: date | None = Field(None, description="Both days count.")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.since and self.until and self.since > self.until:
            raise ValueError("since must not be later than until")
        return self


class UsageRow(BaseModel):
    name: str
    id: UUID | None = Field(description="Null for a day, and for a row in brackets.")
    requests: int = Field(description="Answers. Each counts for the model that wrote it, if one did.")
    prompt_tokens: int
    completion_tokens: int
    estimated_tokens: int = Field(
        description="Those of them that no provider reported, and Knowgate counted."
    )
    cost: float = Field(description="At the prices of the time, in their currency.")
    helpful: int = Field(description="Feedback. It is not counted by model.")
    unhelpful: int


def usage_report(*, actor: Actor, query: UsageQuery) -> list[UsageRow]:
    """Days in order, and anything else by cost. A person's use counts for each of their roles."""
    if not actor.can(Capability.AUDIT):
        actor.require(Capability.ADMIN)
    rows = UsageDay.objects.filter(tenant_id=actor.tenant_id, kind=query.by)
    rows = rows.filter(day__gte=query.since or date.min, day__lte=query.until or date.max)
    is_daily = query.by == "day"
    groups = rows.values("day" if is_daily else "subject", "name")
    sums = groups.annotate(last=Max("day"), **{f"all_{column}": Sum(column) for column in COUNTS})
    names, totals = {}, dict[object, Counter[str]]()
    for row in sums.order_by("last"):
        group = row["last"] if is_daily else row["subject"]
        names[group] = row["name"] or str(group)
        totals.setdefault(group, Counter()).update({column: row[f"all_{column}"] for column in COUNTS})
    report = [
        UsageRow.model_validate(
            {
                **total,
                "name": names[group],
                "id": None if is_daily or group in (NOBODY, _TEST_RUNS[0]) else group,
                "cost": total["cost"] / COST_UNIT,
            }
        )
        for group, total in totals.items()
    ]
    return report if is_daily else sorted(report, key=lambda row: (-row.cost, -row.prompt_tokens, row.name))
