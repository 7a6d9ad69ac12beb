"""A language model's answers to a handbook's questions, with Knowgate's context and without.

    python -m deploy.services start chat && eval "$(python -m deploy.services env chat)"
    python -m benchmarks.model_answers HANDBOOK_FOLDER [--every 3] [--tokens 1000] > answers.jsonl

A model words an answer as it likes, so no comparison of strings can mark it. Each line has both answers and the
evidence, for someone to judge.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rich.progress import Progress

from benchmarks.scratch_install import installation

BRIEFLY = "Answer in one short sentence."
OUTPUT_TOKENS = 40


def answers(folder: Path, every: int, tokens: int) -> Iterator[dict[str, Any]]:
    from accounts.actor import actor_for_user
    from accounts.tenants import NewTenant, tenant_create
    from context.answers.answering import answer_create
    from context.request import ContextRequest
    from knowgate.evaluation.handbook import read_everyday_questions
    from knowgate.evaluation.throwaway import ingest_folder
    from knowledge.collections import NewCollection, collection_create
    from memory.llm import chat_model

    if not (model := chat_model()):
        raise SystemExit("Set KNOWGATE_LLM_URL.")
    actor = actor_for_user(tenant_create(NewTenant(slug="bench", admin="admin")).user)
    collection_create(actor=actor, data=NewCollection(name="Handbook"))
    ingest_folder(actor, "Handbook", folder / "docs", Progress(disable=True))
    questions = [q for q in read_everyday_questions(folder) if q.evidence and not q.history][::every]
    fields = {"template": "default", "system": BRIEFLY, "max_tokens": tokens, "output_reserve": OUTPUT_TOKENS}
    for question in questions:
        answer = answer_create(actor=actor, request=ContextRequest(query=question.question, **fields))
        asked = [{"role": "system", "content": BRIEFLY}, {"role": "user", "content": question.question}]
        served = [*answer.citations, *answer.uncited]
        yield {
            "id": question.id,
            "question": question.question,
            "evidence": [evidence.quote for evidence in question.evidence],
            "with": answer.answer,
            "without": model.complete(asked, max_tokens=OUTPUT_TOKENS).text,
            "mode": answer.mode,
            "evidence_served": any(question.is_answered_by(citation.text) for citation in served),
            "cites": bool(answer.citations),
            "unsupported": [sentence.missing for sentence in answer.unsupported],
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--every", type=int, default=1, help="take every Nth question that stands alone")
    parser.add_argument("--tokens", type=int, default=1000, help="of the context and the answer together")
    arguments = parser.parse_args()
    with installation(keep=["KNOWGATE_LLM_URL"]):
        for row in answers(arguments.folder, arguments.every, arguments.tokens):
            print(json.dumps(row, ensure_ascii=False), flush=True)


if __name__ == "__main__":
    main()
