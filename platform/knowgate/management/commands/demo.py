from argparse import ArgumentParser
from typing import Any

from django.core.management import call_command

from knowgate.management.base import KnowgateCommand, migrate_if_needed
from knowgate.management.commands.serve import add_address_arguments, use_address
from knowgate.management.waiting import wait_until_indexed
from knowgate.sample import load_sample, read_sample
from knowledge.models import Document


class Command(KnowgateCommand):
    help = "Load a fictional company, show one question's context for three employees, and serve."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--no-serve", action="store_true", help="stop after printing")
        add_address_arguments(parser)

    def handle(self, **options: Any) -> None:
        sample = read_sample()
        use_address(options["host"], options["port"])
        migrate_if_needed()
        load_sample()
        documents = Document.objects.filter(tenant__slug__in=[tenant["slug"] for tenant in sample["tenants"]])
        with self.progress() as progress:
            wait_until_indexed(list(documents), progress)
        if not options["no_serve"]:
            call_command("serve", host=options["host"], port=options["port"])
