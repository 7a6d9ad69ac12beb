"""The `knowgate` command: Django's management commands under the product's name."""

import os
import sys


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "knowgate.settings")
    from django.core.management import execute_from_command_line

    arguments = sys.argv[1:]
    if arguments in ([], ["help"], ["--help"], ["-h"]):
        _print_commands()
    elif arguments in (["version"], ["--version"]):
        from importlib.metadata import version

        print(version("knowgate"))
    else:
        execute_from_command_line(["knowgate", *arguments])


def _print_commands() -> None:
    import django
    from django.core.management import get_commands, load_command_class

    django.setup()
    print("Usage: knowgate COMMAND [options]\n")
    for name in sorted(name for name, app in get_commands().items() if app == "knowgate"):
        print(f"  {name:<14}{load_command_class('knowgate', name).help}")
    print("\n`knowgate COMMAND --help` lists a command's options. Django's own commands work too.")
