import zlib

import numpy as np

from inference.embedder import quantize
from knowledge.index.analyzer import analyze

WIDTH = 384
WINDOW_CHARACTERS = 500


class WordEmbedder:
    """Texts are close when they share terms. Each model name gives a different space."""

    def __init__(self, name):
        self.name = name
        self.embedded = []

    def windows(self, text, header=""):
        starts = range(0, max(len(text), 1), WINDOW_CHARACTERS)
        return [f"{header}\n{text[start : start + WINDOW_CHARACTERS]}" for start in starts]

    def embed(self, windows):
        self.embedded += windows
        return np.stack([self.embed_query(window) for window in windows])

    def embed_query(self, text):
        vector = np.zeros(WIDTH)
        for term in analyze(text) or [""]:
            digest = zlib.crc32(f"{self.name} {term}".encode())
            vector[digest % WIDTH] += 1
        return quantize(vector)
