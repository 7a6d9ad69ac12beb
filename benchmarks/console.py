"""How the list pages' time and number of queries grow from 1,000 documents to 100,000.

    python benchmarks/console.py [--documents N] [--runs N]

The rows are written straight to the database, since lists read neither passages nor indexes. The employee
may read only the oldest 1%, so that the newest-first list has to pass over all the others.
"""

import argparse
import statistics
import time
from datetime import date, timedelta
from typing import TYPE_CHECKING
from uuid import uuid4

from scratch_install import installation, new_admin

if TYPE_CHECKING:
    from django.test import Client

    from accounts.actor import Actor

COLLECTIONS = 100
SMALL = 1000
ROWS_PER_PAGE = 50


def fill(admin: "Actor", documents: int) -> None:
    """With as many logged searches, over 30 days. Of the documents, 0.1% failed and 1% are due."""
    from django.db import transaction
    from django.utils import timezone

    from accounts.models import QueryText, ReadEvent
    from knowledge.collections import NewCollection, collection_create
    from knowledge.models import AccessSet, Document, Version

    share = documents // COLLECTIONS
    for number in range(COLLECTIONS):
        grants = [{"role": "everyone"}] if number == 0 else []
        collection = collection_create(actor=admin, data=NewCollection(name=f"c{number}", grants=grants))
        access_set = AccessSet.objects.create(tenant_id=admin.tenant_id, key=uuid4().hex)
        numbered = {n: uuid4() for n in range(number * share, (number + 1) * share)}
        with transaction.atomic():
            rows = Document.objects.bulk_create(
                Document(
                    tenant_id=admin.tenant_id,
                    collection=collection,
                    access_set=access_set,
                    sensitivity=collection.sensitivity,
                    title=f"Quarterly report {n}",
                    masked_title=f"Quarterly report {n}",
                    review_date=None if n % 100 else date(2020, 1, 1),
                    latest_version_id=version,
                    serving_version_id=version,
                )
                for n, version in numbered.items()
            )
            Version.objects.bulk_create(
                Version(id=version, document=row, number=1, size=1, status="ready" if n % 1000 else "failed")
                for row, (n, version) in zip(rows, numbered.items(), strict=True)
            )
        who = {"tenant_id": admin.tenant_id, "user_id": admin.user_id}
        searches = ReadEvent.objects.bulk_create(
            ReadEvent(
                **who,
                action="search",
                at=timezone.now() - timedelta(days=30) * n / documents,
                documents=[str(row.uuid)],
                detail={"milliseconds": n % 90, "relevance": 0.8 if n % 10 else 0.1},
            )
            for row, n in zip(rows, numbered, strict=True)
        )
        QueryText.objects.bulk_create(
            QueryText(**who, event_id=s.id, text=f"question {number}") for s in searches
        )


def requests_for(documents: int) -> dict[str, tuple["Client", str]]:
    from django.test import Client

    from accounts.models import User
    from accounts.users import NewUser, user_create
    from knowgate.web.signin.passwords import BACKEND

    actor = new_admin()
    fill(actor, documents)
    person = user_create(actor=actor, data=NewUser(username="employee"))
    admin, employee = (Client(headers={"Host": "localhost"}) for _ in range(2))
    admin.force_login(User.objects.get(id=actor.user_id), BACKEND)
    employee.force_login(person, BACKEND)
    return {
        "Documents, admin": (admin, "/documents"),
        "Documents, admin, last page": (admin, f"/documents?page={documents // ROWS_PER_PAGE}"),
        "Documents by title, admin": (admin, "/documents?title=report+999"),
        "Failed documents, admin": (admin, "/documents?state=failed"),
        "Documents, employee": (employee, "/documents"),
        "Front page, employee": (employee, "/"),
        "Collections, admin": (admin, "/collections"),
        "Collections, employee": (employee, "/collections"),
        "One person's access": (admin, f"/admin/access/{person.id}"),
        "Role matrix": (admin, "/admin/access"),
        "Audit log": (admin, "/admin/audit"),
        "Dashboard": (admin, "/admin"),
    }


def measure(client: "Client", address: str) -> tuple[float, int]:
    """Processor milliseconds, and queries."""
    from django.db import connections
    from django.test.utils import CaptureQueriesContext

    with (
        CaptureQueriesContext(connections["default"]) as main,
        CaptureQueriesContext(connections["reads"]) as reads,
    ):
        started = time.process_time()
        response = client.get(address)
        elapsed = time.process_time() - started
    if response.status_code != 200:
        raise SystemExit(f"{address} gave {response.status_code}")
    return 1000 * elapsed, len(main) + len(reads)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    with installation():
        small, large = requests_for(SMALL), requests_for(options.documents)
        print(f"| Page | Queries | ms at {SMALL:,} | ms at {options.documents:,} | Ratio |")
        print("| --- | --- | --- | --- | --- |")
        for name in small:
            runs = [(measure(*small[name]), measure(*large[name])) for _ in range(options.runs + 1)][1:]
            few, many = (statistics.median(run[size][0] for run in runs) for size in (0, 1))
            queries = " and ".join(dict.fromkeys(str(count) for _, count in runs[-1]))
            print(f"| {name} | {queries} | {few:.0f} | {many:.0f} | {many / few:.1f} |", flush=True)


if __name__ == "__main__":
    main()
