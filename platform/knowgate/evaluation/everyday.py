"""Scoring search, context and answers on questions as employees word them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from accounts.actor import Actor
from accounts.errors import Unavailable
from context.answers.answering import answer_create
from context.pipeline import context_build
from context.request import ContextRequest
from knowgate.evaluation.handbook import OFF_TOPIC, UNANSWERABLE, EverydayQuestion
from knowledge.retrieval.search import SearchRequest, search

TOP = 5
CONTEXT_TOKENS = 2000
ANSWER_CHARACTERS = 2000

FIGURES = {
    "search_top_5": f"Evidence in the top {TOP} of /search",
    "context": f"Evidence in a /context of {CONTEXT_TOKENS:,} tokens",
    "context_after_unrelated": "The same, after an unrelated question",
    "answer": "Evidence in /answer",
    "answerable_refused": "Answerable, and refused",
    "off_topic_refused": "Off-topic, and refused",
    "answerable_high": "Answerable, with high confidence",
    "right_when_high": "Right among those",
    "unanswerable_not_high": "Plausible but unanswerable, and not high",
}
# Those that are better when false.
BAD_MARKS = {"answerable_refused"}


@dataclass(frozen=True)
class Outcome:
    question: EverydayQuestion
    confidence: str
    # By the names in FIGURES, for those that the question counts towards.
    marks: dict[str, bool]
    llm: str | None = None


def _unrelated(questions: Sequence[EverydayQuestion], index: int) -> str | None:
    """A question from the far side of the set, about other files."""
    own = {evidence.file or evidence.quote for evidence in questions[index].evidence}
    far = index + len(questions) // 2
    for step in range(len(questions)):
        other = questions[(far + step) % len(questions)]
        about = {evidence.file or evidence.quote for evidence in other.evidence}
        if about and not other.history and own.isdisjoint(about):
            return other.question
    return None


def _checked(degraded: Sequence[str]) -> None:
    if degraded:
        raise Unavailable(f"Not scored, because {' and '.join(degraded)} did not answer.")


def _outcome(actor: Actor, question: EverydayQuestion, unrelated: str | None, rerank: bool | None) -> Outcome:
    def request(*before: str, max_tokens: int | None = None) -> ContextRequest:
        messages = [{"role": "user", "content": text} for text in (*before, *question.history)]
        fields = {"query": question.question, "messages": messages, "max_tokens": max_tokens}
        return ContextRequest.model_validate(fields | {"rerank": rerank})

    def is_in_context(*before: str) -> bool:
        context = context_build(actor=actor, request=request(*before, max_tokens=CONTEXT_TOKENS))
        _checked(context.degraded)
        return any(question.is_answered_by(citation.text) for citation in context.citations)

    answer = answer_create(actor=actor, request=request())
    # A model that another has stood in for is no reason to stop.
    _checked([part for part in answer.degraded if part != "llm" or not answer.llm])
    refused, high = answer.mode == "nothing_found", answer.confidence == "high"
    if question.kind == OFF_TOPIC:
        return Outcome(question, answer.confidence, {"off_topic_refused": refused})
    if question.kind == UNANSWERABLE:
        return Outcome(question, answer.confidence, {"unanswerable_not_high": not high})
    right = question.is_answered_by(answer.answer[:ANSWER_CHARACTERS])
    if answer.mode == "generated":
        # A model uses its own words, so what it cites counts.
        right = right or any(question.is_answered_by(citation.text) for citation in answer.citations)
    marks = {"context": is_in_context(), "answer": right}
    marks |= {"answerable_refused": refused, "answerable_high": high}
    if high:
        marks["right_when_high"] = right
    if unrelated:
        marks["context_after_unrelated"] = is_in_context(unrelated)
    if not question.history:
        found = search(actor=actor, request=SearchRequest(query=question.question, top_k=TOP, rerank=rerank))
        _checked(found.degraded)
        marks["search_top_5"] = any(question.is_answered_by(hit.served.text) for hit in found.results)
    return Outcome(question, answer.confidence, marks, answer.llm)


def ask_all(
    *, actor: Actor, questions: Sequence[EverydayQuestion], rerank: bool | None = None
) -> Iterator[Outcome]:
    """Each question goes through the services behind /search, /context and /answer, as the actor."""
    for index, question in enumerate(questions):
        yield _outcome(actor, question, _unrelated(questions, index), rerank)


def figures(outcomes: Iterable[Outcome]) -> dict[str, float]:
    """Percentages, and the number of `questions`. A figure that no question counts towards is left out."""
    outcomes = list(outcomes)
    marks = {name: [outcome.marks[name] for outcome in outcomes if name in outcome.marks] for name in FIGURES}
    shares = {name: round(100 * sum(each) / len(each), 1) for name, each in marks.items() if each}
    return {"questions": len(outcomes), **shares}


def figures_by(outcomes: Sequence[Outcome], key: Callable[[Outcome], str]) -> dict[str, dict[str, float]]:
    groups = dict.fromkeys(map(key, outcomes))
    return {group: figures(outcome for outcome in outcomes if key(outcome) == group) for group in groups}
