import json
from contextlib import suppress
from io import StringIO

from django.core.management import CommandError, call_command

from jobs.apps import discover_handlers
from jobs.registry import HANDLERS


def command(*arguments):
    output = StringIO()
    call_command(*arguments, stdout=output)
    return output.getvalue()


def verify_report(world, *options):
    output = StringIO()
    with suppress(CommandError):
        call_command("verify", "--tenant", world.slug, "--json", *options, stdout=output)
    return json.loads(output.getvalue())


def problems(world, *options):
    """What `verify` finds, by check."""
    checks = verify_report(world, *options)["checks"]
    return {c["check"]: " ".join(p["detail"] for p in c["problems"]) for c in checks if c["problems"]}


def run_periodic(kind):
    discover_handlers()
    assert HANDLERS[kind].every
    HANDLERS[kind].run([{}])
