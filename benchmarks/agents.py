"""What governing an agent costs: its calls beside a plain key's, and the usage page as its rows grow.

    python benchmarks/agents.py HANDBOOK [--rows N]

Whole requests in one process, in turn, by processor time.
"""

import argparse
import json
import time
from collections import defaultdict
from datetime import timedelta
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from console import measure
from scratch_install import add_documents, installation, new_admin

if TYPE_CHECKING:
    from accounts.actor import Actor

FEW_ROWS, DAYS = 100, 1000
# Of every hundred rows.
KINDS = ["key"] * 70 + ["role"] * 20 + ["assistant"] * 8 + ["llm"] * 2


def compare_keys(handbook: Path) -> None:
    from django.test import Client

    from accounts.keys import NewKey, key_create
    from context.assistants import NewAssistant, assistant_create

    admin, files = new_admin(), sorted((handbook / "docs").rglob("*.md"))
    add_documents(admin, [{"_id": str(file), "title": file.stem, "text": file.read_text()} for file in files])
    assistant_create(actor=admin, data=NewAssistant(name="Desk", collections=["corpus"]))
    limits: dict[str, dict[str, Any]] = {
        "all scopes": {"scopes": ["manage"]},
        "ask": {},
        "ask, an assistant and a quota": {"assistant": "Desk", "tokens_per_day": 10**9},
    }
    keys = {
        name: key_create(actor=admin, data=NewKey(delegate=True, **given))[1]
        for name, given in limits.items()
    }
    client = Client(headers={"Host": "localhost", "X-On-Behalf-Of": "admin"})
    questions = [
        json.loads(line)["question"] for line in (handbook / "questions.jsonl").read_text().splitlines()
    ]
    for call in ("search", "context"):
        times = defaultdict(list)
        # Each key asks another question at each step, so that none finds the last one's in a cache.
        for step in range(2 * len(questions)):
            for place, (name, key) in enumerate(keys.items()):
                question = questions[(step + place * len(questions) // len(keys)) % len(questions)]
                started = time.process_time()
                response = client.post(
                    f"/api/v1/{call}",
                    {"query": question},
                    "application/json",
                    headers={"Authorization": f"Bearer {key}"},
                )
                times[name].append(time.process_time() - started)
                assert response.status_code == 200, response.content
        for name, each in times.items():
            print(
                f"/{call}, {name}: {1000 * median(each):.1f} ms, {median(each) / median(times['all scopes']):.3f}"
            )


def fill(admin: "Actor", rows: int) -> None:
    from django.utils import timezone

    from accounts.models import UsageDay

    days = min(DAYS, rows // 10)
    subjects = [("day", uuid4()), *((KINDS[n * 37 % len(KINDS)], uuid4()) for n in range(rows // days - 1))]
    for ago in range(days):
        shared = {
            "tenant_id": admin.tenant_id,
            "day": timezone.localdate() - timedelta(days=ago),
            "cost": 10**6,
        }
        UsageDay.objects.bulk_create(UsageDay(kind=kind, subject=id_, **shared) for kind, id_ in subjects)


def compare_pages(many: int) -> None:
    from django.test import Client

    from accounts.models import User
    from knowgate.web.signin.passwords import BACKEND

    for rows in (FEW_ROWS, many):
        admin, client = new_admin(), Client(headers={"Host": "localhost"})
        fill(admin, rows)
        client.force_login(User.objects.get(id=admin.user_id), BACKEND)
        for by in ("assistant", "key"):
            runs = [measure(client, f"/admin/usage?by={by}") for _ in range(6)][1:]
            print(
                f"usage by {by}, {rows:,} rows: {runs[-1][1]} queries, {median(ms for ms, _ in runs):.0f} ms"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("handbook", type=Path)
    parser.add_argument("--rows", type=int, default=1_000_000)
    options = parser.parse_args()
    with installation():
        compare_keys(options.handbook)
        compare_pages(options.rows)


if __name__ == "__main__":
    main()
