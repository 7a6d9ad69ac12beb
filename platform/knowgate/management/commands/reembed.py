import time
from argparse import ArgumentParser
from typing import Any

from django.conf import settings

from jobs.apps import discover_handlers
from jobs.worker import POLL_SECONDS, run_next, run_until_idle
from knowgate.management.base import KnowgateCommand, all_tenants, chosen_tenant
from knowgate.operations.migrating import migrate_if_needed
from knowledge.embedding import check_model
from knowledge.ingest.model_switch import (
    PASSAGES_PER_STEP,
    Cursor,
    choose_model,
    passages_to_embed,
    switch_step,
)
from knowledge.models import KnowledgeBase


class Command(KnowgateCommand):
    help = "Move now to the model in KNOWGATE_EMBEDDING_MODEL or, if that is not set, to the default."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--status", action="store_true", help="only show what is left to do")
        parser.add_argument("--tenant", metavar="SLUG", help="default: every tenant")

    def handle(self, **options: Any) -> None:
        migrate_if_needed()
        discover_handlers()
        model = settings.EMBEDDING_MODEL
        for tenant in [chosen_tenant(options["tenant"])] if options["tenant"] else all_tenants():
            base = KnowledgeBase.of(tenant.id)
            if not options["status"]:
                check_model(model)  # A mistyped name must not become the choice.
                choose_model(KnowledgeBase.objects.filter(tenant=tenant))
                base.refresh_from_db()
            wanted = settings.NAMED_EMBEDDING_MODEL or base.wanted_model
            if wanted == base.vector_space and not base.is_behind:
                self.console.print(f"{tenant.slug} searches with {wanted} already.")
                continue
            left = passages_to_embed(tenant.id, wanted).count()
            self.console.print(
                f"{tenant.slug} searches with {base.vector_space}: {left} passages to embed with {wanted}."
            )
            if not options["status"]:
                self._switch(base, left)
                self.console.print(f"{tenant.slug} now searches with {wanted}.")

    def _switch(self, base: KnowledgeBase, total: int) -> None:
        with self.progress() as progress:
            task = progress.add_task("Embedding", total=total)
            cursor: Cursor | None = Cursor()
            done = 0
            while cursor := cursor and switch_step(base.tenant_id, cursor):
                # The switch waits for the indexes, which another worker may be writing.
                if cursor == Cursor(None) and not run_next():
                    time.sleep(POLL_SECONDS)
                done = min(total, done + PASSAGES_PER_STEP) if cursor.after else done
                progress.update(task, completed=done)
            progress.update(task, completed=total)
            run_until_idle()
