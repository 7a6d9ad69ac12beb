"""Scoring passages with the reranker, here or on a server that may not see them all."""

from collections.abc import Sequence
from dataclasses import replace

from accounts.actor import Actor
from accounts.levels import Capability, Sensitivity
from inference.reranker import remote_reranker, rerank_scores
from knowledge.index.prose import prose
from knowledge.retrieval.evidence import with_header
from knowledge.retrieval.gate import ServedPassage, gate_passages
from knowledge.sensitivity.masking import mask


def reranker_scores(actor: Actor, query: str, passages: Sequence[ServedPassage]) -> dict[int, float]:
    """By the passages' keys. One above a server's ceiling has none."""
    if remote := remote_reranker():
        ceiling = min(actor.clearance, Sensitivity(remote.endpoint.max_sensitivity))
        reader = replace(actor, clearance=ceiling, capabilities=actor.capabilities - {Capability.UNMASK})
        allowed = gate_passages(reader, {served.key for served in passages}).passages
        query, passages = mask(query), list(allowed.values())
    texts = [prose(with_header(served)) for served in passages]
    scores = remote.scores(query, texts) if remote else rerank_scores(query, texts)
    return {served.key: score for served, score in zip(passages, scores, strict=True)}
