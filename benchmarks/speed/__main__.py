"""Search speed on a synthetic company, beside other systems in the same run.

    python -m benchmarks.speed FOLDER [--passages 100000] [--only PART]...

FOLDER keeps the generated data for later runs. The peers need `pip install ".[benchmarks]"`.
"""

import argparse
import json
import os
from pathlib import Path

import django

PARTS = ("service", "filters", "http", "command", "growth", "memory")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--passages", type=int, default=100_000)
    parser.add_argument("--queries", type=int, default=500)
    parser.add_argument("--only", action="append", choices=("build", *PARTS))
    options = parser.parse_args()
    for name in [name for name in os.environ if name.startswith("KNOWGATE_") and name.endswith("_URL")]:
        del os.environ[name]
    os.environ.update(KNOWGATE_HOME=str(options.folder), DJANGO_SETTINGS_MODULE="knowgate.settings")
    django.setup()
    from benchmarks.speed import measuring
    from benchmarks.speed.company import Company

    company = Company(options.passages).built()
    for part in options.only or PARTS:
        if part != "build":
            print(
                json.dumps({part: getattr(measuring, part)(company, options.queries)}, indent=1), flush=True
            )


main()
