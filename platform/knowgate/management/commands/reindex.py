import time
from argparse import ArgumentParser
from functools import partial
from typing import Any

from django.core.management import CommandError

from accounts.models import Tenant
from jobs.worker import working
from knowgate.management.base import KnowgateCommand, chosen_tenant, migrate_if_needed
from knowledge.index.engines import all_engines
from knowledge.index.protocols import EngineUnavailable
from knowledge.index.rebuild import tenant_reindex
from knowledge.models import Document

POLL_SECONDS = 0.05


class Command(KnowgateCommand):
    help = "Fill the search engines again from the database, while searches go on."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--tenant", metavar="SLUG", help="default: every tenant")
        parser.add_argument(
            "--drop",
            action="store_true",
            help="delete the indexes first, to mend a damaged one; searches find less until it is done",
        )

    def handle(self, **options: Any) -> None:
        migrate_if_needed()
        tenants = [chosen_tenant(options["tenant"])] if options["tenant"] else Tenant.objects.order_by("slug")
        if not tenants:
            raise CommandError("There is no tenant yet. Run `knowgate init`, or `knowgate move`.")
        with working(), self.progress() as progress:
            for tenant in tenants:
                task = progress.add_task(tenant.slug, total=Document.objects.filter(tenant=tenant).count())
                try:
                    for engine in all_engines() if options["drop"] else []:
                        engine.drop(tenant.id)
                    tenant_reindex(
                        tenant.id,
                        wait=partial(time.sleep, POLL_SECONDS),
                        advance=partial(progress.advance, task),
                    )
                except EngineUnavailable as error:
                    raise CommandError(f"{error} `knowgate doctor` says how to mend it.") from error
        self.stdout.write(f"Reindexed {', '.join(tenant.slug for tenant in tenants)}.")
