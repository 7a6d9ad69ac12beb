from argparse import ArgumentParser
from typing import Any

from django.conf import settings

from jobs.worker import run_until_idle
from knowgate.management.base import KnowgateCommand, add_tenant_argument, chosen_tenant
from knowledge.ingest.model_switch import PASSAGES_PER_STEP, passages_to_embed, switch_step, tenants_to_switch
from knowledge.models import KnowledgeBase


class Command(KnowgateCommand):
    help = "Move to the model in KNOWGATE_EMBEDDING_MODEL now. A worker does the same by itself."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--status", action="store_true", help="only show what is left to do")
        add_tenant_argument(parser)

    def handle(self, **options: Any) -> None:
        bases = tenants_to_switch().select_related("tenant")
        if options["tenant"]:
            bases = bases.filter(tenant=chosen_tenant(options["tenant"]))
        if not bases:
            self.console.print(f"Searches use {settings.EMBEDDING_MODEL} already.")
        for base in bases:
            left = passages_to_embed(base.tenant_id).count()
            self.console.print(
                f"{base.tenant.slug} searches with {base.vector_space}: {left} passages to embed."
            )
            if not options["status"]:
                self._switch(base, left)
                self.console.print(f"{base.tenant.slug} now searches with {settings.EMBEDDING_MODEL}.")

    def _switch(self, base: KnowledgeBase, total: int) -> None:
        with self.progress() as progress:
            task = progress.add_task("Embedding", total=total)
            after: int | None = 0
            done = 0
            while after is not None:
                after = switch_step(base.tenant_id, after)
                done = min(total, done + PASSAGES_PER_STEP)
                progress.update(task, completed=done)
            run_until_idle()
