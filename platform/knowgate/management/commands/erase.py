import sys
from argparse import ArgumentParser
from typing import Any
from uuid import UUID

from django.core.management import CommandError
from django.utils import timezone

from accounts.inputs import as_uuid
from accounts.users import user_named
from jobs.models import Job
from knowgate.management.base import KnowgateCommand, add_tenant_argument, all_tenants, chosen_tenant
from knowgate.operations import erasure
from knowgate.operations.awaiting import await_indexing, await_jobs
from knowledge.documents.revising import COMPACT_JOB, ERASE_FILES_JOB
from knowledge.models import Document
from memory.erasure import derived_text_sweep


class Command(KnowgateCommand):
    help = "Erase a user, a document or a tenant for good, with all that was made from it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("kind", choices=["user", "document", "tenant"])
        parser.add_argument("name", help="a username, email or id; a document's id; a tenant's slug")
        add_tenant_argument(parser)
        parser.add_argument("--yes", action="store_true", help="do not ask")

    def handle(self, **options: Any) -> None:
        self.is_confirmed = options["yes"]
        {"user": self._user, "document": self._document, "tenant": self._tenant}[options["kind"]](options)
        self.stdout.write(
            f"Erased the {options['kind']} {options['name']}. Backups made before now still hold it."
        )

    def _confirm(self, what: str) -> None:
        if not self.is_confirmed and not sys.stdin.isatty():
            raise CommandError(f"This would erase {what}. Add --yes to go ahead.")
        if (
            not self.is_confirmed
            and input(f"Erase {what}? This cannot be undone. Type yes: ").strip().lower() != "yes"
        ):
            raise CommandError("Nothing was erased.")

    def _user(self, options: dict[str, Any]) -> None:
        tenant = chosen_tenant(options["tenant"], options["name"])
        user = user_named(tenant.id, options["name"])
        jobs = Job.objects.filter(kind=erasure.ERASE_USER_JOB, payload__user=str(user.id))
        self._confirm(f"{user.username} of {tenant.slug}, with their keys, threads, memories and queries")
        erasure.user_erase_as_operator(user)
        await_jobs(jobs)

    def _document(self, options: dict[str, Any]) -> None:
        tenants = [chosen_tenant(options["tenant"])] if options["tenant"] else all_tenants()
        documents = Document.objects.filter(
            tenant__in=tenants, uuid=as_uuid(options["name"]) or UUID(int=0), deleted_at=None
        )
        if (document := documents.first()) is None:
            raise CommandError(f"No document has the id {options['name']!r}.")
        self._confirm(f"the document {document.uuid}, with every version and the answers that drew on it")
        erasure.document_erase_as_operator(document)
        derived_text_sweep(document.tenant_id)
        await_indexing(document.tenant_id)
        compaction = Job.objects.filter(kind=COMPACT_JOB, payload__tenant=str(document.tenant_id))
        compaction.update(run_at=timezone.now())
        await_jobs(compaction | Job.objects.filter(kind=ERASE_FILES_JOB))

    def _tenant(self, options: dict[str, Any]) -> None:
        tenant = chosen_tenant(options["name"])
        self._confirm(f"the tenant {tenant.slug}, with all its users, documents and audit trail")
        erasure.tenant_erase(tenant.id)
        await_jobs(Job.objects.filter(kind=erasure.ERASE_TENANT_JOB, payload__tenant=str(tenant.id)))
