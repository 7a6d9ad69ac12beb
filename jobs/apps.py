from django.apps import AppConfig
from django.db.backends.signals import connection_created
from django.utils.module_loading import autodiscover_modules

from jobs.short_writes import show_waiting_writers


class JobsConfig(AppConfig):
    name = "jobs"

    def ready(self) -> None:
        connection_created.connect(show_waiting_writers)


def discover_handlers() -> None:
    """Import each app's `handlers` module. Only workers need them, so web processes start without."""
    autodiscover_modules("handlers")
