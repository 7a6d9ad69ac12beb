"""What the default relevance floor lets into a context, and what it keeps out.

    python benchmarks/relevance_floor.py BEIR_FOLDER [--withhold]

With --withhold every other document is left out, so that about half of the questions have no answer.
"""

import argparse
from pathlib import Path
from statistics import mean

from scratch_install import add_documents, installation, new_admin, read_beir


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--withhold", action="store_true")
    options = parser.parse_args()
    corpus, queries, relevant = read_beir(options.folder)
    corpus = corpus[::2] if options.withhold else corpus
    present = {document["_id"] for document in corpus}
    served, spared = [], []
    with installation():
        from context.pipeline import context_build
        from context.request import ContextRequest

        actor = new_admin()
        add_documents(actor, corpus)
        for query in queries:
            citations = context_build(actor=actor, request=ContextRequest(query=query["text"])).citations
            if answers := relevant[query["_id"]] & present:
                served.append(any(citation.document.external_id in answers for citation in citations))
            else:
                spared.append(not citations)
    print(f"{100 * mean(served):.1f}% of {len(served)} answerable questions get their document")
    if spared:
        print(f"{100 * mean(spared):.1f}% of {len(spared)} others get no knowledge")


if __name__ == "__main__":
    main()
