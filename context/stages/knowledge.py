"""Retrieved passages, through three filters: relevance, freshness (the search's own) and compliance."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from django.db.models import QuerySet

from accounts.prepared import prepared
from context.candidates import Block, Dropped
from context.draft import Draft
from context.passages import label, passage_block
from context.sections import INSTRUCTIONS, KNOWLEDGE, PINNED, POLICIES, Section
from knowledge.access.scope import SearchFilters
from knowledge.index.analyzer import analyze
from knowledge.models import Project
from knowledge.retrieval.gate import ServedPassage, gate_neighbours
from knowledge.retrieval.relevance import DEFAULT_FLOOR, HIGH
from knowledge.retrieval.search import SearchRequest, SearchResponse, retrieve
from knowledge.retrieval.shortlist import SearchResult
from memory.summaries.facts import facts_in, is_negated

_WIDENED_HITS = 2
_SAME_TERMS = 0.9  # Jaccard
_LISTED_BELOW_FLOOR = 3
_WORTH_LISTING = 0.01
_HITS, _NEIGHBOURS = 20, 60
_SPARE_FOR_COPIES = 3
# The graph's vote can double the best one's score, and that must not shut out a passage which matches as well.
_NEAR_THE_BEST = 0.35
_UNSURE = Block(
    section=INSTRUCTIONS,
    text="The passages are only the closest found. If they do not answer, say so, and do not guess.",
    trusted=True,
    standing=True,
    priority=0,
    order=(1,),
)


def _wanted(draft: Draft) -> int:
    if draft.request.top_k is not None:
        return draft.request.top_k
    return min(round(draft.intent.passages * min(max(draft.budget.available / 8000, 1) ** 0.5, 4)), 100)


def _floor(draft: Draft, results: Sequence[SearchResult]) -> float:
    """One that is named is hard. Otherwise the best passage decides, and those near it come along."""
    for floor in (draft.request.min_relevance, draft.intent.min_relevance):
        if floor is not None:
            return floor
    best = max((result.relevance for result in results), default=0)
    return _NEAR_THE_BEST * best if best >= DEFAULT_FLOOR else DEFAULT_FLOOR


@prepared("project")
def _collections() -> QuerySet[Any, Any]:
    return Project.collections.through.objects.values_list("collection")


def _filters(draft: Draft) -> tuple[SearchFilters, SearchFilters | None]:
    """A project narrows the search to its collections, but the company's policies hold in every project."""
    filters = draft.request.filters or SearchFilters()
    if filters.types is None and draft.intent.types:
        filters = filters.model_copy(update={"types": draft.intent.types})
    project = draft.searched_project
    if project is None or filters.project or filters.collections is not None:
        return filters, None
    if not (collections := [str(row[0]) for row in _collections().rows([project.id])]):
        return filters, None
    wants_policies = filters.types is None or "policy" in filters.types
    policies = filters.model_copy(update={"types": ["policy"]}) if wants_policies else None
    return filters.model_copy(update={"collections": collections}), policies


def _search(draft: Draft, depth: int) -> SearchResponse:
    filters, policies = _filters(draft)
    return retrieve(
        actor=draft.searcher,
        request=SearchRequest(
            query=draft.wording.own, top_k=depth, filters=filters, rerank=draft.request.rerank
        ),
        wordings=draft.wording.wordings,
        or_filters=policies,
        capped=draft.reader if draft.reader.clearance < draft.actor.clearance else None,
    )


def _repeats(text: str, other: str) -> bool:
    """Two rules that differ only in a number or a "not" are two rules."""
    terms, other_terms = set(analyze(text)), set(analyze(other))
    if len(terms & other_terms) < _SAME_TERMS * len(terms | other_terms):
        return False
    return facts_in(text) == facts_in(other) and is_negated(text) == is_negated(other)


def _section(served: ServedPassage) -> Section:
    return POLICIES if served.document.type == "policy" else KNOWLEDGE


def _distinct(results: Sequence[SearchResult], wanted: int) -> tuple[list[SearchResult], list[Dropped]]:
    kept: list[SearchResult] = []
    dropped = []
    for result in results:
        served = result.served
        if len(kept) == wanted:
            break
        if any(
            _repeats(served.text, other.served.text) for other in kept if _may_be_copies(served, other.served)
        ):
            dropped.append(Dropped(_section(served).name, "duplicate", label(served)))
        else:
            kept.append(result)
    return kept, dropped


def _may_be_copies(first: ServedPassage, second: ServedPassage) -> bool:
    """In one document, the same words under another heading are about something else."""
    return first.document_key != second.document_key or first.passage.heading == second.passage.heading


def _blocks(draft: Draft, hits: Sequence[SearchResult]) -> Iterator[Block]:
    """Documents in the order of their best hits, and passages in the order of their documents."""
    places = {key: place for place, key in enumerate(dict.fromkeys(hit.served.document_key for hit in hits))}
    for rank, hit in enumerate(hits):
        yield passage_block(
            hit.served,
            _section(hit.served),
            relevance=round(hit.relevance, 4),
            hit_rank=rank,
            priority=_HITS + rank / 1e3,
            order=(places[hit.served.document_key], hit.served.passage.index),
            may_shorten=True,
        )
    widened = [hit.served for hit in hits[:_WIDENED_HITS]]
    for served in gate_neighbours(draft.reader, widened) if widened else ():
        beside = next(
            hit
            for hit in widened
            if hit.document_key == served.document_key and abs(hit.passage.index - served.passage.index) <= 1
        )
        if all(served.key != hit.served.key and served.text != hit.served.text for hit in hits):
            yield passage_block(
                served,
                _section(served),
                label="",
                priority=_NEIGHBOURS + widened.index(beside),
                order=(places[served.document_key], served.passage.index),
                needs=beside.passage.id,
                spare=True,
            )


def _beside_pins(draft: Draft, blocks: Sequence[Block]) -> Draft:
    """A pinned passage that is also a hit goes in first. Its copy serves if the system layer is capped."""
    hits = {block.key: block for block in blocks if block.relevance is not None}
    candidates = (
        replace(candidate, relevance=hit.relevance, hit_rank=hit.hit_rank, priority=5, standing=False)
        if isinstance(candidate, Block) and candidate.section == PINNED and (hit := hits.get(candidate.key))
        else candidate
        for candidate in draft.candidates
    )
    return replace(draft, candidates=tuple(candidates)).adding(blocks)


def knowledge(draft: Draft) -> Draft:
    if not (wanted := _wanted(draft)):
        return draft
    response = _search(draft, min(wanted + _SPARE_FOR_COPIES, 100))
    results = [result for result in response.results if result.served.sensitivity <= draft.reader.clearance]
    floor = _floor(draft, results)
    relevant = [result for result in results if result.relevance >= floor]
    least_above = _floor(draft, response.results)
    above = [r for r in response.results if r not in results and r.relevance >= least_above]
    if above:
        draft = replace(draft, best_is_above_ceiling=above[0] is response.results[0])
    hits, dropped = _distinct(relevant, wanted)
    dropped += [Dropped(_section(r.served).name, "above_ceiling", label(r.served)) for r in above[:wanted]]
    dropped += [
        Dropped(
            _section(r.served).name,
            "below_floor",
            f"{label(r.served)}: {r.relevance:.2f} against {round(floor, 2):g}",
        )
        for r in [result for result in results[:wanted] if _WORTH_LISTING <= result.relevance < floor][
            :_LISTED_BELOW_FLOOR
        ]
    ]
    draft = replace(draft, degraded=(*draft.degraded, *response.degraded))
    if hits and max(hit.relevance for hit in hits) < HIGH:
        draft = draft.adding([_UNSURE])
    return _beside_pins(draft, list(_blocks(draft, hits))).adding(dropped=dropped)
