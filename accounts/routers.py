from typing import Any

from django.conf import settings
from django.db.models import Model

READS = "reads"
_READ_LOG_MODELS = {"readevent", "readseal", "querytext", "keyuse", "usageday"}


class ReadLogRouter:
    """Sends the log of reads to its own database, where one is configured."""

    def _alias(self, model_name: str | None) -> str:
        return READS if model_name in _READ_LOG_MODELS and READS in settings.DATABASES else "default"

    def db_for_read(self, model: type[Model], **hints: Any) -> str:
        return self._alias(model._meta.model_name)

    db_for_write = db_for_read

    def allow_migrate(self, db: str, app_label: str, model_name: str | None = None, **hints: Any) -> bool:
        return db == self._alias(model_name)
