"""For the processes that tests start: the product's settings, with a stand-in for the embedding model."""

from knowgate.settings import *  # noqa: F403

EMBEDDER = "tests.engines.embedder.WatchedEmbedder"
