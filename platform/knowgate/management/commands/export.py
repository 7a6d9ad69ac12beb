import json
from argparse import ArgumentParser
from typing import Any

from django.core.serializers.json import DjangoJSONEncoder

from accounts.users import user_named
from knowgate.management.base import KnowgateCommand, add_tenant_argument, chosen_tenant
from knowgate.operations.export import person_data_as_operator


class Command(KnowgateCommand):
    help = "Print what is held about a person, as JSON."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("user", help="a username, email or id")
        add_tenant_argument(parser)

    def handle(self, **options: Any) -> None:
        user = user_named(chosen_tenant(options["tenant"], options["user"]).id, options["user"])
        data = person_data_as_operator(user)
        self.stdout.write(json.dumps(data, cls=DjangoJSONEncoder, ensure_ascii=False, indent=2))
