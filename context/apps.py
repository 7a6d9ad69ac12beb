from django.apps import AppConfig
from django.conf import settings

from inference.tokens import register_encoding


class ContextConfig(AppConfig):
    name = "context"

    def ready(self) -> None:
        for name, source in settings.TOKENIZERS.items():
            register_encoding(name, source)
