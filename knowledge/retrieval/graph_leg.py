"""The graph leg: the documents that the query names, and those that they and the best hits refer to."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from knowledge.graph.names import MAX_NAME_WORDS, NAME_WORD, name_key
from knowledge.index.analyzer import analyze, fold
from knowledge.index.engines import able_to
from knowledge.index.protocols import EdgeKind, FetchesAhead, GraphStore, Scope
from knowledge.retrieval.terms import QueryTerms

MAX_QUERY_WORDS = 64
MAX_SEEDS = 8
MENTION_CAP = 200
# A name counts in full once it makes up this much of the query.
FULL_NAME_SHARE = 0.25
# The best fused hit is a start too, as far as the query names nothing.
BEST_HIT_STRENGTH = 0.5
HOP_STRENGTH = 0.8
# How fast a mention weakens with the number of documents that make it.
COMMON_NAME_PENALTY = 0.3
WEAKEST_VOTE = 0.02


@dataclass(frozen=True)
class GraphHit:
    document: int
    # From 0 to 1, and not relative to the other hits: weak evidence casts a weak vote.
    strength: float
    # The document that referred to this one. None for a starting point.
    reached_from: int | None = None


def walk_graph(
    store: GraphStore, scope: Scope, query: str, terms: QueryTerms, best: Sequence[int]
) -> list[GraphHit]:
    """`best` is the document that the other legs put first, if they found any."""
    matches = list(NAME_WORD.finditer(query))[:MAX_QUERY_WORDS]
    words = [fold(match[0]) for match in matches]
    spans = {
        name_key(scope.tenant, words[start:end]): (start, end)
        for start in range(len(words))
        for end in range(start + 1, min(start + MAX_NAME_WORDS, len(words)) + 1)
    }
    server = able_to(FetchesAhead, store)
    graph = server.fetched_ahead(scope, spans, best, MENTION_CAP) if server else store
    named = _named_documents(graph.named(scope, spans), spans, matches, terms)
    seeds = dict(named)
    for document in best:
        seeds.setdefault(document, BEST_HIT_STRENGTH * (1 - max(named.values(), default=0)))
    links = graph.links_from(scope, [seed for seed in seeds if HOP_STRENGTH * seeds[seed] > WEAKEST_VOTE])
    mentions = graph.mention_counts(scope, {link.name for link in links}, MENTION_CAP)
    bearers = Counter((link.source, link.name) for link in links)
    hits = {document: GraphHit(document, strength) for document, strength in named.items()}
    for link in links:
        rarity = (
            1 / (1 + COMMON_NAME_PENALTY * math.log(max(mentions.get(link.name, 1), 1)))
            if link.kind is EdgeKind.MENTION
            else 1
        )
        strength = HOP_STRENGTH * seeds[link.source] * rarity / bearers[link.source, link.name]
        if strength > (hits[link.target].strength if link.target in hits else WEAKEST_VOTE):
            hits[link.target] = GraphHit(link.target, strength, link.source)
    # The best hit gets as much as it passes on, so that nothing overtakes it through its own references.
    for hit in sorted(hits.values(), key=lambda hit: -hit.strength):
        if hit.reached_from is not None:
            hits.setdefault(hit.reached_from, GraphHit(hit.reached_from, hit.strength))
    return sorted(hits.values(), key=lambda hit: (-hit.strength, hit.document))


def _named_documents(
    bearers: dict[int, list[int]],
    spans: dict[int, tuple[int, int]],
    matches: list[re.Match[str]],
    terms: QueryTerms,
) -> dict[int, float]:
    named: dict[int, float] = defaultdict(float)
    taken: set[int] = set()
    for name in sorted(bearers, key=lambda name: (spans[name][0] - spans[name][1], spans[name])):
        start, end = spans[name]
        if taken.isdisjoint(range(start, end)):
            taken.update(range(start, end))
            share = terms.share(analyze(matches[0].string[matches[start].start() : matches[end - 1].end()]))
            for document in bearers[name]:
                named[document] = max(named[document], min(1.0, share / FULL_NAME_SHARE) / len(bearers[name]))
    return dict(sorted(named.items(), key=lambda item: -item[1])[:MAX_SEEDS])
