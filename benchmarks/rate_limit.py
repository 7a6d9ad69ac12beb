"""What the rate limiter adds to a request, alone and with other processes on the same key.

python -m benchmarks.rate_limit
"""

import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path

from django.conf import settings

from accounts.errors import LimitReached
from knowgate.http.limits import spend

REQUESTS = 2000
# Requests do not arrive back to back: each process serves at most a thousand a second here.
GAP_SECONDS = 0.001


def _milliseconds(folder: Path, per_minute: int) -> list[float]:
    settings.configure(RATE_LIMIT_DIR=folder, BROKER_URL="")
    spend("warms up", 1000)
    taken = []
    for _ in range(REQUESTS):
        started = time.perf_counter()
        with suppress(LimitReached):
            spend("key", per_minute)
        taken.append((time.perf_counter() - started) * 1000)
        time.sleep(GAP_SECONDS)
    return taken


def main() -> None:
    print("requests  processes  median ms  mean ms  p99 ms")
    for outcome, per_minute in (("allowed", 1_000_000), ("refused", 1)):
        for processes in (1, 4):
            with (
                tempfile.TemporaryDirectory() as folder,
                ProcessPoolExecutor(processes, max_tasks_per_child=1) as pool,
            ):
                runs = [pool.submit(_milliseconds, Path(folder), per_minute) for _ in range(processes)]
                taken = [milliseconds for run in runs for milliseconds in run.result()]
            median, mean = statistics.median(taken), statistics.mean(taken)
            p99 = statistics.quantiles(taken, n=100)[98]
            print(f"{outcome:8}  {processes:9}  {median:9.3f}  {mean:7.3f}  {p99:6.3f}")


if __name__ == "__main__":
    main()
