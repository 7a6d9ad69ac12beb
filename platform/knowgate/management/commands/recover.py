from argparse import ArgumentParser
from typing import Any

from accounts.tenants import admin_appoint
from knowgate.management.base import KnowgateCommand, add_tenant_argument, chosen_tenant
from knowgate.management.commands.init import describe


class Command(KnowgateCommand):
    help = "Let a locked-out admin back in, with a new password and key."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--admin", metavar="NAME", required=True, help="made an active admin, and created if need be"
        )
        add_tenant_argument(parser)
        parser.add_argument("--json", action="store_true", help="print the key and password as JSON")

    def handle(self, **options: Any) -> None:
        admin = admin_appoint(tenant=chosen_tenant(options["tenant"]), username=options["admin"])
        self.stdout.write(describe(admin, as_json=options["json"]))
