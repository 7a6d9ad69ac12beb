"""What the pass over binary codes loses against the exact scan, on the default model's vectors of real text.

    python -m benchmarks.scan_recall DIR...

Each DIR has the BEIR layout. All go into one tenant, and the pass is forced, however few the vectors are.
"""

import argparse
import math
from pathlib import Path
from statistics import fmean

from benchmarks.scratch_install import add_documents, installation, new_admin, read_beir

QUERIES_PER_SET = 400
LARGER = (100_000, 1_000_000)


def main(folders: list[Path]) -> None:
    from inference.calibration import calibration_of, unit
    from inference.embedder import quantize
    from knowledge.access.scope import scope_for
    from knowledge.index import vector_memory
    from knowledge.index.analyzer import simplified
    from knowledge.index.engines import vector_index
    from knowledge.models import KnowledgeBase, PassageVector
    from knowledge.retrieval.search import tenant_embedder

    admin, sets = new_admin(), {folder.name: read_beir(folder) for folder in folders}
    add_documents(admin, [d | {"_id": f"{name} {d['_id']}"} for name, (ds, *_) in sets.items() for d in ds])
    base, embedder = KnowledgeBase.of(admin.tenant_id), tenant_embedder(admin.tenant_id)
    scope, rows = scope_for(admin, base), sum(PassageVector.objects.values_list("windows", flat=True))
    per_root = vector_memory.CANDIDATES_PER_ROOT
    # A larger tenant scores a smaller share of its rows. That share of these is a harder test than it meets.
    factors = {size: per_root * math.sqrt(rows / size) for size in (rows, *LARGER)}

    def top_ten(aim: object, exact_rows: int, factor: float = per_root) -> set[int]:
        vector_memory.EXACT_ROWS, vector_memory.CANDIDATES_PER_ROOT = exact_rows, factor
        return {hit.passage for hit in vector_index().nearest(scope, aim, base.vector_space, 10)}

    print(f"Recall@10 among {rows:,} vectors, scoring the share of them that is scored of")
    print(f"{'':16}{''.join(f'{size:>12,}' for size in factors)}")
    for name, (_, queries, _) in sets.items():
        vectors = (
            unit(embedder.embed_query(simplified(query["text"]))) for query in queries[:QUERIES_PER_SET]
        )
        aims = [quantize(calibration_of(embedder).aim(vector)) for vector in vectors]
        exact = [top_ten(aim, rows) for aim in aims]
        recalls = (
            fmean(len(top_ten(aim, 0, factor) & right) / 10 for aim, right in zip(aims, exact, strict=True))
            for factor in factors.values()
        )
        print(f"{name:16}{''.join(f'{recall:12.4f}' for recall in recalls)}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    with installation():
        main(parser.parse_args().folders)
