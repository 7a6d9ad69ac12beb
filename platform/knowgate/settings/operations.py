"""Metrics, logs, the audit chain's keys and HTTPS. See docs/operations.md."""

import socket

from knowgate.settings.environment import HOME, env

# Empty turns metrics off.
METRICS_TOKEN = env.str("METRICS_TOKEN", "")
# Files are named by process id, so hosts that share a home need a folder each.
METRICS_DIR = HOME / "metrics" / socket.gethostname()

# Seals that an earlier secret key signed stay valid while it is listed here.
OLD_SECRET_KEYS = env.list("OLD_SECRET_KEYS", default=[])
