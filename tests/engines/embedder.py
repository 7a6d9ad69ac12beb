import os
import time

from django.conf import settings

from tests.fake_embedder import WordEmbedder


class WatchedEmbedder(WordEmbedder):
    """Logs each window with its process group, and stands still while the home has a file called `hold`."""

    def embed(self, windows):
        with (settings.HOME / "embedded.log").open("a") as log:
            log.write(f"{os.getpgrp()}\n" * len(windows))
        while (settings.HOME / "hold").exists():
            time.sleep(0.05)
        return super().embed(windows)
