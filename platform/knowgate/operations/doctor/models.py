"""Whether the embedding model, the language model and OCR work."""

from collections.abc import Iterator

from django.conf import settings

from inference.reranker import remote_reranker
from inference.runtime import ModelUnavailable
from knowgate.operations.doctor.chat import examine_chat_model
from knowgate.operations.doctor.finding import Finding
from knowledge.embedding import embedder_of, is_remote
from knowledge.ingest.parsing import ocr
from knowledge.ingest.parsing.types import Options
from knowledge.models import KnowledgeBase, PassageVector
from memory.llm import chat_model


def embedding_models() -> Iterator[Finding]:
    for name in sorted(
        set(KnowledgeBase.objects.values_list("vector_space", flat=True)) or {settings.EMBEDDING_MODEL}
    ):
        try:
            width = embedder_of(name).embed(["probe"]).shape[1]
        except ModelUnavailable as error:
            remedy = (
                "Check KNOWGATE_EMBEDDING_URL, which usually ends in /v1, and its _MODEL and _KEY."
                if is_remote(name)
                else "Allow its first download, or copy KNOWGATE_MODEL_DIR from a machine that has it."
            )
            yield Finding("Embedding model", str(error), remedy)
        else:
            yield Finding("Embedding model", f"{name}, {width} dimensions{_kept_back(name)}")


def _kept_back(space: str) -> str:
    count = PassageVector.objects.filter(space=space, windows=0, passage__version__retired_at=None).count()
    return f". {count:,} passages are above its ceiling, and are found by keywords only." if count else ""


def rerank_server() -> Iterator[Finding]:
    if reranker := remote_reranker():
        try:
            reranker.scores("probe", ["probe"])
        except ModelUnavailable as error:
            yield Finding("Reranker", str(error), "Check KNOWGATE_RERANK_URL, and its _MODEL and _KEY.")
        else:
            yield Finding("Reranker", f"{reranker.model} answers.")


def language_model() -> Finding:
    if not (model := chat_model()):
        return Finding("Language model", "None is set, so answers and summaries are extracts.")
    return examine_chat_model(model)


def text_recognition() -> Finding:
    options = Options(**settings.PARSE_OPTIONS)
    installed, missing = ocr.languages(options)
    if not missing:
        return Finding("OCR", ", ".join(installed))
    detail = f"Scanned pages cannot be read in: {', '.join(missing)}."
    # It is optional, and so a fault only where someone has set it up.
    if (options.ocr_command, options.ocr_languages) == (Options.ocr_command, Options.ocr_languages):
        return Finding("OCR", f"{detail} {ocr.INSTALL_ADVICE}")
    return Finding("OCR", detail, "Check KNOWGATE_OCR_COMMAND, and install Tesseract's data for each.")
