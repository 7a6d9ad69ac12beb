import os
from pathlib import Path
from typing import Any

from django.core.files.storage import FileSystemStorage


class DurableFileStorage(FileSystemStorage):
    """Local files that have reached the disk when `save` returns, so an acknowledged upload survives a power cut."""

    def _save(self, name: str, content: Any) -> str:
        name = super()._save(name, content)  # type: ignore[misc]
        # Windows cannot open a folder, and journals its entries anyway.
        folders = [] if os.name == "nt" else Path(name).parents
        for path in (name, *folders):
            descriptor = os.open(self.path(str(path)), os.O_RDWR if path == name else os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
        return name
