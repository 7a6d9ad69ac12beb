"""The words of a document that answer a curated question."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from accounts.actor import Actor
from accounts.errors import Invalid
from accounts.levels import Capability
from inference.sentences import split_sentences, unwrapped
from knowgate.evaluation.handbook import comparable
from knowledge.documents.reading import version_of
from knowledge.models import Document, PassageVector
from knowledge.models.content import unpack_vectors
from knowledge.retrieval.gate import ServedPassage, gate_serving, gate_version
from knowledge.sensitivity.masking import KINDS, mask
from memory.ranking import Corpus, Query, hashed_terms

MAX_QUOTE_CHARACTERS = 300
_SENTENCES_EMBEDDED = 60
_PLACEHOLDER = re.compile(rf"\[(?:{'|'.join(KINDS)})\]")
_MARKS = re.compile(r"^\s*(?:#+|[-*>]|\d{1,2}\.) ")


def _masking(actor: Actor) -> Actor:
    return replace(actor, capabilities=actor.capabilities - {Capability.UNMASK})


def masked_passages(actor: Actor, documents: Collection[Document]) -> dict[int, list[ServedPassage]]:
    """By document, those of the version that serves, as a reader without `unmask` gets them."""
    found = defaultdict(list)
    for passage in gate_serving(_masking(actor), documents):
        found[passage.document_key].append(passage)
    return found


def holds(passages: Sequence[ServedPassage], quote: str) -> bool:
    return any(comparable(quote) in comparable(passage.text) for passage in passages)


def as_quote(text: str) -> str:
    """Its longest stretch without a masked value, which every reader is served alike."""
    return max(_PLACEHOLDER.split(mask(text, True)), key=len).strip()[:MAX_QUOTE_CHARACTERS]


def sentences_of(text: str) -> list[str]:
    """Or table rows. A question, as in an FAQ, answers nothing."""
    lines = [
        _MARKS.sub("", line) for line in unwrapped(text).splitlines() if not line.startswith(("#", "```"))
    ]
    found = [
        as_quote(s) for line in lines for s in ([line] if line.startswith("|") else split_sentences(line))
    ]
    stating = [sentence for sentence in found if re.search(r"\w", sentence) and sentence[-1] not in "?？"]
    return stating or [as_quote(text)]


def _best(query: Query, texts: Sequence[str], vectors: Sequence[bytes]) -> int:
    corpus = Corpus.of([hashed_terms(text) for text in texts], vectors)
    return int(corpus.match(query, np.ones(len(texts), bool)).score.argmax())


def best_sentence(query: Query, text: str, label: int) -> str:
    sentences = sentences_of(text)
    return sentences[
        _best(query, sentences, query.vectors_of(sentences[:_SENTENCES_EMBEDDED], lambda place: label))
    ]


def quote_from(actor: Actor, document: Document, question: str, given: str | None) -> str:
    """The given words if the document has them, or else its sentence that fits the question best."""
    passages = gate_version(_masking(actor), version_of(actor, document))
    if given:
        quote = as_quote(given)
        if not comparable(quote) or not holds(passages, quote):
            raise Invalid("No passage of the document holds those words.", code="quote_not_found")
        return quote
    query = Query.of(actor.tenant_id, question)
    stored = PassageVector.objects.filter(
        passage__version=document.serving_version_id, space=query.space, windows__gt=0
    )
    vectors = {
        passage: unpack_vectors(data, windows)[0].tobytes()
        for passage, data, windows in stored.values_list("passage", "data", "windows")
    }
    texts = [f"{served.passage.heading}\n{served.text}" for served in passages]
    best = _best(query, texts, [vectors.get(served.key, b"") for served in passages])
    return best_sentence(query, passages[best].text, passages[best].sensitivity)
