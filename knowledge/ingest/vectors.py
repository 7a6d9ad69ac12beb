"""Embedding passages, except those whose vectors their document has already."""

import hashlib
from collections.abc import Sequence

from inference.embedder import get_embedder
from jobs.timing import timed
from knowledge.models import Document, Passage, PassageVector
from knowledge.sensitivity.masking import mask
from knowledge.sensitivity.passages import masked_passage, passage_header


@timed("ingest", "embed")
def embed_passages(space: str, groups: Sequence[tuple[Document, str, Sequence[Passage]]]) -> list[list[PassageVector]]:
    """Unsaved vectors for each group of a document, its title and some of its passages."""
    embedder = get_embedder(space)
    stored = PassageVector.objects.filter(space=space, passage__document__in=[document.id for document, *_ in groups])
    known = {fingerprint: (windows, bytes(data)) for fingerprint, windows, data in stored.values_list("fingerprint", "windows", "data")}
    missing: dict[str, list[str]] = {}
    result = []
    for document, title, passages in groups:
        contacts = document.collection.mask_contacts
        masked_title = document.masked_title if title == document.title else mask(title, contacts)
        vectors = []
        for passage in passages:
            heading, text = masked_passage(passage, contacts=contacts)
            header = passage_header(masked_title, heading)
            fingerprint = hashlib.blake2b(f"{header}\0{text}".encode(), digest_size=16).hexdigest()
            if fingerprint not in known and fingerprint not in missing:
                missing[fingerprint] = embedder.windows(text, header)
            vectors.append(PassageVector(passage=passage, space=space, fingerprint=fingerprint))
        result.append(vectors)
    if missing:
        rows, start = embedder.embed([window for windows in missing.values() for window in windows]), 0
        for fingerprint, windows in missing.items():
            known[fingerprint] = (len(windows), rows[start : start + len(windows)].tobytes())
            start += len(windows)
    for vector in (vector for vectors in result for vector in vectors):
        vector.windows, vector.data = known[vector.fingerprint]
    return result


def vectors_save(vectors: Sequence[PassageVector]) -> None:
    PassageVector.objects.bulk_create(
        vectors,
        batch_size=500,
        update_conflicts=True,
        unique_fields=["passage", "space"],
        update_fields=["fingerprint", "windows", "data"],
    )
