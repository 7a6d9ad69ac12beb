"""Settings, one module per topic. Later modules build on earlier ones."""

# isort: skip_file
# ruff: noqa: F403
from knowgate.settings.base import *
from knowgate.settings.servers import *
from knowgate.settings.model_servers import *
from knowgate.settings.context import *
from knowgate.settings.ingest import *
from knowgate.settings.web import *
from knowgate.settings.api import *
from knowgate.settings.adapters import *
from knowgate.settings.operations import *
from knowgate.settings.mail import *
