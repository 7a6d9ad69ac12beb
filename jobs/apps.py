from django.apps import AppConfig
from django.utils.module_loading import autodiscover_modules


class JobsConfig(AppConfig):
    name = "jobs"


def discover_handlers() -> None:
    """Import each app's `handlers` module. Only workers need them, so web processes start without."""
    autodiscover_modules("handlers")
