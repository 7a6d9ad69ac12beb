"""What the private-statistics setting costs, and how far hidden documents still move a reader's results.

    python -m benchmarks.private_statistics cost [--passages 100000]
    python -m benchmarks.private_statistics remains FOLDER [--share 0.1]

FOLDER is in BEIR layout. The run has a home of its own, and uses Elasticsearch if its URL is set.
"""

import argparse
import time
from collections import defaultdict
from itertools import product
from pathlib import Path
from random import Random
from statistics import mean, median
from typing import TYPE_CHECKING, Any

from benchmarks.scratch_install import add_documents, installation, new_admin, read_beir

if TYPE_CHECKING:
    from accounts.actor import Actor

LEGS = {"bm25": ["bm25"], "all legs": None}


def searched(
    actor: "Actor", private: bool, query: str, legs: Any = None, vector: Any = None
) -> tuple[list[Any], float]:
    """The top ten, and the CPU milliseconds that they took."""
    from knowledge.models import KnowledgeBase
    from knowledge.retrieval.search import SearchRequest, retrieve

    KnowledgeBase.objects.filter(tenant=actor.tenant_id).update(private_statistics=private)
    started = time.process_time()
    results = retrieve(actor=actor, request=SearchRequest(query=query, legs=legs), vector=vector).results
    spent = (time.process_time() - started) * 1000
    return [(hit.served.document.external_id, hit.served.passage.index) for hit in results], spent


def cost(passages: int) -> None:
    from benchmarks.speed.company import Company, readers_of

    company = Company(passages).built()
    unasked = company.queries(10_000)
    print("Median CPU ms of a search, without embedding the query")
    print("reader  words of         new words: off    on   asked before: off    on")
    # No word of these passages is English, so each that a reader's own lack is taken for a typo.
    for reader, is_own in product(("1%", "10%", "100%"), (True, False)):
        queries = [q for q in unasked if (reader in readers_of(q.document)) == is_own][:100]
        if queries:
            asked = {query.text for query in queries}
            unasked = [query for query in unasked if query.text not in asked]
            new, again = (_medians(company.actor(reader), queries) for _ in range(2))
            print(
                f"{reader:<8}{'their passages' if is_own else 'hidden ones':<26}{new}{again:>26}", flush=True
            )


def _medians(actor: "Actor", queries: list[Any]) -> str:
    spent = defaultdict(list)
    for number, query in enumerate(queries):
        # The second search finds the first one's passages in the caches, so they take turns.
        for private in [(False, True), (True, False)][number % 2]:
            spent[private].append(searched(actor, private, query.text, vector=query.vector)[1])
    return f"{median(spent[False]):5.1f} {median(spent[True]):5.1f}"


def reader_of(visible: list[dict[str, Any]], hidden: list[dict[str, Any]]) -> "Actor":
    from accounts.actor import actor_for_user
    from accounts.roles import NewRole, role_create
    from accounts.users import NewUser, user_create

    admin = new_admin()
    add_documents(admin, visible)
    if hidden:
        role_create(actor=admin, data=NewRole(name="curators", capabilities=["curate"]))
        other = user_create(actor=admin, data=NewUser(username="other", roles=["curators"]))
        add_documents(actor_for_user(other), hidden)
    return admin


def remains(folder: Path, share: float) -> None:
    from knowledge.index.engines import all_engines, keyword_index
    from knowledge.retrieval.search import tenant_embedder

    corpus, queries, _ = read_beir(folder)
    Random(0).shuffle(corpus)
    visible, hidden = corpus[: int(len(corpus) * share)], corpus[int(len(corpus) * share) :]
    alone, beside = reader_of(visible, []), reader_of(visible, hidden)
    asked = [(q["text"], tenant_embedder(alone.tenant_id).embed_query(q["text"])) for q in queries[:300]]
    print(f"{len(visible):,} documents, alone and beside {len(hidden):,} hidden; {len(asked)} queries")
    print(type(keyword_index()).__name__)
    print("legs      setting  same first hit  top ten in common  same order  CPU time")
    for name, legs in LEGS.items():
        for private in (False, True):
            runs = [
                [searched(actor, private, text, legs, vector) for actor in (alone, beside)]
                for text, vector in asked
            ]
            pairs = [(one, other) for (one, _), (other, _) in runs if one]
            print(
                f"{name:<10}{'on' if private else 'off':<9}"
                f"{mean(one[:1] == other[:1] for one, other in pairs):14.1%}"
                f"{mean(len(set(one) & set(other)) / len(one) for one, other in pairs):19.1%}"
                f"{mean(one == other for one, other in pairs):12.1%}"
                f"{median(other / one for (_, one), (_, other) in runs):9.2f}x"
            )
    for engine in all_engines():
        for actor in (alone, beside):
            engine.drop(actor.tenant_id)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("what", choices=["cost", "remains"])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--passages", type=int, default=100_000)
    parser.add_argument("--share", type=float, default=0.1, help="of the documents that the reader may read")
    parser.add_argument("--home", help="the folder of `benchmarks.speed`, to use its passages")
    arguments = parser.parse_args()
    if arguments.what == "remains" and not arguments.folder:
        parser.error("remains needs a folder")
    with installation(keep=["KNOWGATE_ELASTICSEARCH_URL"], home=arguments.home):
        cost(arguments.passages) if arguments.what == "cost" else remains(arguments.folder, arguments.share)
