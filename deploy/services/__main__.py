"""python -m deploy.services start | stop | erase | env [SERVER...], or run -- COMMAND"""

import argparse
import os
import shlex
import subprocess
import sys
from collections.abc import Sequence

from deploy.services.downloads import ServicesError
from deploy.services.process import Server
from deploy.services.servers import ON_REQUEST, SERVERS


def start(servers: Sequence[Server]) -> None:
    for server in servers:
        server.launch()
    for server in servers:
        server.wait()
        print(f"{server.name} listens on port {server.port}", flush=True)


def settings_of(servers: Sequence[Server]) -> dict[str, str]:
    if stopped := [server.name for server in servers if not server.process]:
        raise ServicesError(f"Not running: {', '.join(stopped)}. Run `make services`.")
    return {name: value for server in servers for name, value in server.settings().items()}


def run(command: Sequence[str]) -> int:
    servers = list(SERVERS.values())
    ours = [server for server in servers if not server.process]
    try:
        start(servers)
        # On a busy machine a healthy server can take longer than searches wait by default.
        patience = {"KNOWGATE_ENGINE_TIMEOUT": "30"}
        return subprocess.call(command, env=patience | dict(os.environ) | settings_of(servers))
    finally:
        for server in ours:
            server.stop()


def main() -> int:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("action", choices=["start", "stop", "erase", "env", "run"])
    parser.add_argument(
        "rest", nargs="*", help=f"any of {', '.join(SERVERS)} (default: all), or of {', '.join(ON_REQUEST)}"
    )
    arguments = parser.parse_args()
    if arguments.action == "run":
        return run(arguments.rest) if arguments.rest else parser.error("run needs a command")
    known = SERVERS | ON_REQUEST
    if unknown := set(arguments.rest) - set(known):
        parser.error(f"no server is called {', '.join(sorted(unknown))}")

    servers = [known[name] for name in arguments.rest or SERVERS]
    if arguments.action == "start":
        start(servers)
        print(f'To use them: eval "$({shlex.quote(sys.executable)} -m deploy.services env)"')
    elif arguments.action == "env":
        for name, value in settings_of(servers).items():
            print(f"export {name}={shlex.quote(value)}")
    else:
        for server in servers:
            server.stop()
            if arguments.action == "erase":
                server.erase()
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except ServicesError as error:
        sys.exit(str(error))
