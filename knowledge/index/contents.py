"""What the engines should hold for a document, worked out from SQL alone."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from uuid import UUID

from django.db.models import QuerySet

from knowledge.graph.names import document_edges, identity_key
from knowledge.index.analyzer import analyze
from knowledge.index.prose import prose
from knowledge.index.protocols import EdgeKind, IndexedDocument, IndexedPassage, Vectors
from knowledge.models import Document, Passage, PassageVector, Relation
from knowledge.models.content import unpack_vectors
from knowledge.sensitivity.passages import masked_passage, passage_header

_NO_VECTORS = unpack_vectors(b"", 0)


def indexed_documents(
    documents: Sequence[Document],
    space: str,
    upcoming: Mapping[int, UUID] | None = None,
    next_space: str = "",
) -> list[IndexedDocument]:
    """The documents' serving versions. Load the documents with their collection.

    A version in `upcoming` is added beside the serving one, so that no search falls between the two.
    """
    upcoming = upcoming or {}
    version_ids = {document.serving_version_id for document in documents} | set(upcoming.values())
    rows = Passage.objects.filter(version__in=version_ids - {None})
    vectors = _vectors(rows, space)
    next_vectors = _vectors(rows, next_space) if next_space else {}
    passages, related = defaultdict(list), defaultdict(list)
    for passage in rows.order_by("version", "ordinal"):
        passages[passage.document_id].append(passage)
    for source, target in Relation.objects.filter(source__in=documents).values_list("source", "target__uuid"):
        related[source].append(target)

    result = []
    for document in documents:
        indexed: list[IndexedPassage] = []
        texts: list[str] = []
        for passage in passages[document.id]:
            heading, text = masked_passage(passage, contacts=document.collection.mask_contacts)
            unseen = [*(passage.questions or ()), *(passage.keywords or ())]
            terms = analyze(prose("\n".join([passage_header(document.masked_title, heading), text, *unseen])))
            own = vectors.get(passage.id, _NO_VECTORS)
            indexed.append(IndexedPassage(passage.id, terms, own, next_vectors.get(passage.id)))
            if passage.version_id == (document.serving_version_id or upcoming.get(document.id)):
                texts.append(f"# {heading}\n{text}" if heading and not texts else text)
        edges = _edges(document, "\n".join(texts), related[document.id]) if texts else {}
        result.append(IndexedDocument(document.id, document.access_set_id, indexed, edges, space, next_space))
    return result


def _vectors(passages: QuerySet[Passage], space: str) -> dict[int, Vectors]:
    stored = PassageVector.objects.filter(space=space, windows__gt=0, passage__in=passages)
    return {
        id_: unpack_vectors(data, windows)
        for id_, data, windows in stored.values_list("passage", "data", "windows")
    }


def _edges(document: Document, text: str, related: list[UUID]) -> dict[int, EdgeKind]:
    edges = document_edges(
        document.tenant_id,
        document.uuid,
        title=document.masked_title,
        external_id=document.shown("external_id", unmask=False) or "",
        metadata=document.shown("metadata", unmask=False),
        text=text,
    )
    return edges | {identity_key(document.tenant_id, target): EdgeKind.CURATED for target in related}
