"""Pointers: a curator's word that a document answers a question.

The question is indexed with the passage that answers, so it finds that passage for exactly those who may read it.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence

from django.db.models import Q, QuerySet

from knowledge.documents.revising import request_compaction
from knowledge.documents.versions import request_build
from knowledge.index.analyzer import analyze
from knowledge.models import Document, Passage, Pointer, Version
from knowledge.sensitivity.masking import mask


def _home(pointer: Pointer, passages: Sequence[Passage]) -> Passage:
    """The passage that holds the quote or, once that has been reworded, the most of its words."""
    quote = "".join(pointer.quote.split())
    if holding := next((passage for passage in passages if quote in "".join(passage.text.split())), None):
        return holding
    words = set(analyze(f"{pointer.quote} {pointer.question}"))
    return max(
        passages, key=lambda passage: len(words.intersection(analyze(f"{passage.heading} {passage.text}")))
    )


def _place(version: Version, pointers: Sequence[Pointer]) -> bool:
    passages = list(version.passages.order_by("ordinal"))
    wanted = defaultdict(set)
    for pointer in pointers if passages else ():
        wanted[_home(pointer, passages).id].add(pointer.question)
    changed = [passage for passage in passages if set(passage.questions or ()) != wanted[passage.id]]
    for passage in changed:
        passage.questions = sorted(wanted[passage.id]) or None
    Passage.objects.bulk_update(changed, ["questions"])
    return bool(changed)


def pointers_place(document: Document) -> None:
    """Has the indexes follow the document's pointers. Call under the knowledge base's lock."""
    pointers = list(document.pointers.all())
    asked = Passage.objects.filter(document=document, questions__isnull=False).values("version")
    first = document.serving_version.number if document.serving_version else 0
    versions = document.versions.filter(Q(number__gte=first) | Q(id__in=asked), built=True)
    request_build(
        version.id
        for version in list(versions)
        if _place(version, pointers if version.number >= first else [])
    )


def pointers_follow(document_ids: Collection[int]) -> None:
    """For documents that have new passages. Call under the knowledge base's lock."""
    for document in Document.objects.filter(
        id__in=Pointer.objects.filter(document__in=document_ids).values("document")
    ):
        pointers_place(document)


def wordings_set(document: Document, wordings: Sequence[str]) -> None:
    """An FAQ entry's other wordings are its pointers without a quote. Call under the knowledge base's lock."""
    if document.pointers.filter(quote="").delete()[0]:
        request_compaction(document.tenant_id)
    Pointer.objects.bulk_create(
        Pointer(document=document, question=mask(each, True), quote="") for each in wordings
    )
    pointers_place(document)


def pointers_remove(pointers: QuerySet[Pointer]) -> None:
    """The questions leave SQL now, and the indexes by jobs. Call under the knowledge base's lock."""
    documents = list(Document.objects.filter(id__in=pointers.values("document")))
    pointers.delete()
    for document in documents:
        pointers_place(document)
        request_compaction(document.tenant_id)
