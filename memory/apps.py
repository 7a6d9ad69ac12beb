from django.apps import AppConfig


class MemoryConfig(AppConfig):
    name = "memory"

    def ready(self) -> None:
        from knowledge.documents.revising import document_erased
        from memory.erasure import request_erasure

        document_erased.connect(request_erasure)
