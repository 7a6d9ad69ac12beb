"""Embedding passages, except those whose vectors their document has already."""

import hashlib
from collections.abc import Mapping, Sequence
from uuid import UUID

from inference.embedder import Embedder
from jobs.timing import timed
from knowledge.embedding import embedder_of, versions_within
from knowledge.index.analyzer import simplified
from knowledge.index.prose import prose
from knowledge.models import INDEX_RECIPE, Document, Passage, PassageVector
from knowledge.sensitivity.masking import mask
from knowledge.sensitivity.passages import masked_passage, passage_header

# The model's threads serve callers in order, so a long document takes turns with the uploads behind it.
PASSAGES_PER_TURN = 128


@timed("ingest", "embed")
def embed_passages(
    space: str,
    groups: Sequence[tuple[Document, str, Sequence[Passage]]],
    unsaved_labels: Mapping[UUID, int] = {},
) -> list[list[PassageVector]]:
    """Unsaved vectors for each group of a document, its title and some of its passages."""
    embedder = embedder_of(space)
    stored = PassageVector.objects.filter(
        space=space,
        recipe=INDEX_RECIPE,
        windows__gt=0,
        passage__document__in=[document.id for document, *_ in groups],
    )
    known = {
        fingerprint: (windows, bytes(data))
        for fingerprint, windows, data in stored.values_list("fingerprint", "windows", "data")
    }
    missing: dict[str, tuple[str, ...]] = {}
    holders: dict[str, set[UUID]] = {}
    result = []
    for document, title, passages in groups:
        contacts = document.collection.mask_contacts
        masked_title = document.masked_title if title == document.title else mask(title, contacts)
        vectors = []
        for passage in passages:
            heading, text = masked_passage(passage, contacts=contacts)
            header = passage_header(masked_title, heading)
            parts = tuple(simplified(prose(part)) for part in (header, text, *(passage.questions or ())))
            fingerprint = hashlib.blake2b("\0".join(parts).encode(), digest_size=16).hexdigest()
            if fingerprint not in known:
                missing[fingerprint] = parts
                holders.setdefault(fingerprint, set()).add(passage.version_id)
            vectors.append(PassageVector(passage=passage, space=space, fingerprint=fingerprint))
        result.append(vectors)
    fingerprints = list(missing)
    for first in range(0, len(fingerprints), PASSAGES_PER_TURN):
        turn = fingerprints[first : first + PASSAGES_PER_TURN]
        # Asked for each turn, because a label may be raised while a long document is embedded.
        allowed = versions_within(space, {id_ for each in turn for id_ in holders[each]}, unsaved_labels)
        known |= _embed(embedder, {each: missing[each] for each in turn if holders[each] & allowed})
    for vector in (vector for vectors in result for vector in vectors):
        vector.windows, vector.data = known.get(vector.fingerprint, (0, b""))
    return result


def _windows(embedder: Embedder, header: str, text: str, *questions: str) -> list[str]:
    """A question that a curator pointed at the passage is a window of its own, so its near wordings lie close."""
    return [*embedder.windows(text, header), *(embedder.windows(question)[0] for question in questions)]


def _embed(embedder: Embedder, passages: dict[str, tuple[str, ...]]) -> dict[str, tuple[int, bytes]]:
    """By fingerprint: from what a passage is embedded with to the number of its windows and their vectors."""
    if not passages:
        return {}
    cut = {fingerprint: _windows(embedder, *parts) for fingerprint, parts in passages.items()}
    rows, embedded = embedder.embed([window for windows in cut.values() for window in windows]), {}
    for fingerprint, windows in cut.items():
        embedded[fingerprint] = (len(windows), rows[: len(windows)].tobytes())
        rows = rows[len(windows) :]
    return embedded


def vectors_save(vectors: Sequence[PassageVector]) -> None:
    PassageVector.objects.bulk_create(
        vectors,
        batch_size=500,
        update_conflicts=True,
        unique_fields=["passage", "space"],
        update_fields=["fingerprint", "recipe", "windows", "data"],
    )
