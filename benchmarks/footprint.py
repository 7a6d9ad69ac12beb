"""Bytes on disk for each passage of an installation on PostgreSQL and Elasticsearch, and its graph's size.

    python benchmarks/footprint.py

It only reads, from the servers that the KNOWGATE_* variables select.
"""

import json
import os
import sys
from pathlib import Path

import django

ROOT = Path(__file__).resolve().parent.parent


def main() -> None:
    sys.path[:0] = [str(ROOT), str(ROOT / "platform")]
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "knowgate.settings")
    django.setup()
    from django.apps import apps
    from django.conf import settings
    from django.db import connection
    from django.db.models import Avg, Sum
    from django.db.models.functions import Length

    from accounts.models import Tenant
    from knowledge.index.elasticsearch import ElasticsearchIndex
    from knowledge.index.engines import graph_store
    from knowledge.models import Document, Passage, PassageVector

    if connection.vendor != "postgresql" or not settings.ELASTICSEARCH:
        sys.exit("Set KNOWGATE_DATABASE_URL and KNOWGATE_ELASTICSEARCH_URL.")
    if not (passages := Passage.objects.count()):
        sys.exit("This installation has no passages.")
    tables = [model._meta.db_table for model in apps.get_app_config("knowledge").get_models()]
    with connection.cursor() as cursor:
        cursor.execute("SELECT sum(pg_total_relation_size(t)) FROM unnest(%s::text[]) t", [tables])
        (in_postgresql,) = cursor.fetchone()
    index = ElasticsearchIndex()
    statistics = index.client.indices.stats(index=f"{index.options.prefix}-*", metric="store")
    edges = [
        (tenant.id, edge.item)
        for tenant in Tenant.objects.all()
        for edge in graph_store().holdings(tenant.id)
    ]
    totals = {
        "documents": Document.objects.count(),
        "windows": PassageVector.objects.aggregate(n=Sum("windows"))["n"],
        "graph_edges": len(edges),
        "graph_names": len(set(edges)),
        "postgresql_bytes": int(in_postgresql),
        "elasticsearch_bytes": statistics["_all"]["primaries"]["store"]["size_in_bytes"],
    }
    each = {name: round(total / passages, 2) for name, total in totals.items()}
    each["characters"] = round(Passage.objects.aggregate(n=Avg(Length("text")))["n"])
    print(json.dumps({"passages": passages, "each": each}))


if __name__ == "__main__":
    main()
