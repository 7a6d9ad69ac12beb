"""From a request to a context: the stages gather, the packer chooses, and what is served is recorded."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from uuid import UUID

from django.conf import settings
from django.db.models import QuerySet
from django.utils.module_loading import import_string

from accounts.actor import Actor, actor_for_user
from accounts.errors import Invalid
from accounts.inputs import as_uuid
from accounts.levels import Sensitivity
from accounts.prepared import prepared
from context.answers.derivation import sources_served
from context.candidates import Block, Candidate, Dropped, Exchange
from context.draft import Draft, Stage
from context.packing.budget import Budget, budget_of, budget_resolve
from context.packing.packer import Packing, pack
from context.packing.rendering import Rendered, in_reading_order, render
from context.questions.followups import Asked, asked_after
from context.request import ContextRequest
from context.result import Citation, Context, LayerSize, SectionSize
from context.sections import HISTORY, INSTRUCTIONS, LAYERS, MEMORIES, PINNED, PROJECT, QUESTION, RECALLED
from context.stages.project import decisions_asked_for
from jobs.timing import timed
from knowledge.access.checks import access_project
from knowledge.models import Project
from knowledge.retrieval.relevance import HIGH, Confidence
from knowledge.sensitivity.masking import mask
from memory.derived.sources import Source, audit_served, unreadable
from memory.llm import capped
from memory.models import SourceKind, Thread
from memory.provenance import citation_numbers, spans_close, spans_open
from memory.ranking import Query
from memory.threads.conversation import Conversation
from memory.threads.messages import Turn
from memory.threads.transcripts import actor_in_thread, schedule_upkeep, thread_get

# Instructions longer than this crowd out the material in any window, and models follow them less well.
BLOATED_TOKENS = 2000
NEVER_BLOATED_TOKENS = 120

Rewrite = Callable[[Asked], str]


@dataclass(frozen=True)
class Served:
    context: Context
    parts: Sequence[Candidate]
    # Everything that a reply to this context may hold text from.
    sources: frozenset[Source]
    audit_id: UUID


def has_material(parts: Sequence[Candidate]) -> bool:
    """Whether a model has anything to go on."""
    return any(not part.standing and part.section not in (INSTRUCTIONS, QUESTION) for part in parts)


def budget_for(actor: Actor, request: ContextRequest) -> Budget:
    """An assistant's budget is the default, and its size is the most that a call gets."""
    bound = budget_of(actor.assistant) if actor.assistant else None
    chosen = request.budget or bound
    asked = budget_resolve(actor, chosen, request.max_tokens, request.output_reserve)
    if bound is None or asked.max_tokens <= (most := budget_resolve(actor, bound, None, None)).max_tokens:
        return asked
    reserve = min(asked.output_reserve, most.output_reserve)
    return budget_resolve(actor, chosen, most.max_tokens, reserve)


def _question(conversation: Conversation, query: str | None) -> tuple[Turn, list[Turn]]:
    """The question, and the user's messages before it."""
    asked = conversation.last_questions
    if query is not None:
        return Turn(len(conversation), "user", mask(query), derived=False), asked
    if not asked:
        raise Invalid("Give a query, or a conversation with a user message.", code="question_required")
    return asked[0], asked[1:]


@prepared("id")
def _readable_projects(actor: Actor) -> QuerySet[Project]:
    return Project.objects.readable_by(actor)


def _project(actor: Actor, request: ContextRequest, thread: Thread | None) -> Project | None:
    project_id = as_uuid(request.project) if request.project else thread and thread.project_id
    if project_id and (found := _readable_projects(actor).rows([project_id])):
        return found[0]
    # Someone who has left a thread's project can still go on with the thread.
    return access_project(actor, request.project) if request.project else None


def draft_start(
    actor: Actor, request: ContextRequest, budget: Budget | None, rewrite: Rewrite | None = None
) -> Draft:
    thread = thread_get(actor=actor, thread_id=request.thread) if request.thread else None
    actor = actor_in_thread(actor, request.assistant, thread)
    reader = capped(actor, Sensitivity.of(request.max_sensitivity)) if request.max_sensitivity else actor
    conversation = Conversation.open(reader, thread, request.messages)
    question, earlier = _question(conversation, request.query)
    query = Query.of(actor.tenant_id, question.content)
    wording = asked_after(
        question.content, [turn.content for turn in earlier if not turn.derived], query.embedder
    )
    if rewrite and wording.leans:
        wording = replace(wording, rewritten=rewrite(wording))
    project = _project(actor, request, thread)
    draft = Draft(
        actor=actor,
        reader=reader,
        request=request,
        budget=budget or budget_for(actor, request),
        conversation=conversation,
        question=question,
        wording=wording,
        query=replace(query, text=wording.best),
        project=project,
        searched_project=project,
    )
    if project and project.sensitivity > reader.clearance:
        draft = replace(draft, project=None).adding(dropped=[Dropped(PROJECT.name, "above_ceiling", "brief")])
    asking = Exchange(
        section=QUESTION, turns=(replace(question, name=""),), order=(question.position,), required=True
    )
    return draft.adding([asking])


def draft_gather(
    actor: Actor, request: ContextRequest, budget: Budget | None = None, rewrite: Rewrite | None = None
) -> Draft:
    """Runs the stages. Nothing is recorded yet, so nothing of it may leave."""
    draft = draft_start(actor, request, budget, rewrite)
    for path in settings.CONTEXT_STAGES:
        stage: Stage = import_string(path)
        with timed("context", path.rpartition(".")[2]):
            draft = stage(draft)
    return draft


def _numbers(draft: Draft, packing: Packing) -> dict[UUID, int]:
    blocks = (part for part in in_reading_order(packing.placed) if isinstance(part, Block))
    passages = [block.cites for block in blocks if block.cites]
    if draft.conversation.thread and passages:
        return citation_numbers(draft.conversation.thread, passages)
    return {served.passage.id: n for n, served in enumerate(passages, 1)}


def left_out(
    draft: Draft, packing: Packing, rendered: Rendered, evicted: Sequence[Candidate]
) -> Iterator[Dropped]:
    yield from draft.dropped
    reasons = packing.refused | dict.fromkeys(evicted, "budget")
    for candidate, reason in reasons.items():
        if candidate.label:
            yield Dropped(candidate.section.name, reason, candidate.label, candidate.tokens)
    shortened = [c for c, form in packing.placed.items() if form is not c and c not in reasons]
    yield from (Dropped(c.section.name, "shortened", c.label) for c in shortened if c.label)
    if count := sum(1 for candidate in shortened if candidate.section == HISTORY):
        yield Dropped(HISTORY.name, "shortened", f"{count} of the long messages and tool results")
    present = sum(len(part.turns) for part in rendered.parts if isinstance(part, Exchange))
    present += sum(1 for part in rendered.parts if part.section == RECALLED)
    missing = len(draft.conversation) + (draft.request.query is not None) - present
    why = next((reason for candidate, reason in reasons.items() if candidate.section == HISTORY), None)
    if missing > 0 and (why or not draft.whole_conversation):
        yield Dropped(HISTORY.name, why or "budget", f"{missing} of the {len(draft.conversation)} messages")


def _warnings(draft: Draft, rendered: Rendered) -> list[str]:
    tokens = sum(part.tokens for part in rendered.parts if part.required and part.section.layer == "system")
    prose = sum(part.tokens for part in rendered.parts if part.required and isinstance(part, Block))
    limit = min(draft.budget.share("system"), draft.budget.caps.get("system", draft.budget.available))
    if tokens > max(limit, NEVER_BLOATED_TOKENS):
        return [
            f"The system prompt is bloated: instructions and tools take "
            f"{tokens} tokens of the {limit} meant for them."
        ]
    if prose > BLOATED_TOKENS:
        return [f"The system prompt is bloated: {prose} tokens. Move reference material into documents."]
    return []


def _citations(rendered: Rendered) -> list[Citation]:
    citations = [
        Citation(
            n=part.number,
            document=part.cites.document,
            passage=part.cites.passage,
            text=part.text,
            section=part.section.name,
            relevance=part.relevance,
        )
        for part in rendered.parts
        if isinstance(part, Block) and part.cites
    ]
    return sorted(citations, key=lambda citation: citation.n)


def _confidence(draft: Draft, parts: Sequence[Candidate]) -> Confidence:
    """From what is in the context, so a passage that did not fit makes nobody sure."""
    blocks = [part for part in parts if isinstance(part, Block) and not part.standing]
    relevances = [block.relevance for block in blocks if block.relevance is not None]
    if max(relevances, default=0) >= HIGH or decisions_asked_for(draft.query.text, blocks):
        return "high"
    noted = any(block.section == MEMORIES for block in blocks)
    return "low" if relevances or noted else "none"


def _record_on_thread(draft: Draft, sources: frozenset[Source], *, reply_is_ours: bool) -> None:
    conversation = draft.conversation
    if not (thread := conversation.thread):
        return
    if draft.actor.assistant and not thread.assistant_id:
        Thread.objects.filter(id=thread.id, assistant_id=None).update(assistant_id=draft.actor.assistant.id)
    if new := sources - conversation.provenance.open:
        spans_open(thread, new)
    absent = conversation.provenance.hidden & conversation.provenance.open
    # What only a model's ceiling or a key's limits keep out is not lost, and the caller may still hold it.
    if absent and (lost := unreadable(actor_for_user(thread.owner), absent)):
        replied = reply_is_ours or any(turn.derived for turn in conversation.held)
        spans_close(thread, lost, held=len(conversation.held), nothing_pending=replied)
        schedule_upkeep(thread.id)


@timed("context", "pack")
def draft_serve(draft: Draft, *, action: str = "context", llm: str | None = None) -> Served:
    budget = draft.budget
    packing = pack(draft.candidates, budget, whole_conversation=draft.whole_conversation)
    alternate = draft.request.alternate or action == "answer"
    rendered, evicted = render(packing.placed, budget, _numbers(draft, packing), alternate=alternate)
    served = sources_served(draft, rendered.parts)
    sources = served | draft.conversation.provenance.readable
    _record_on_thread(draft, sources, reply_is_ours=action != "context")
    citations, confidence = _citations(rendered), _confidence(draft, rendered.parts)
    cited = [Source(SourceKind.DOCUMENT, each.document.id, each.document.version) for each in citations]
    pinned = sorted({str(each.document.id) for each in citations if each.section == PINNED.name})
    detail = {"pinned": pinned, "llm": llm if has_material(rendered.parts) else None}
    audit_id = audit_served(
        actor=draft.actor,
        action=action,
        sources=[*cited, *served],
        query=draft.wording.own,
        relevance=round(max((citation.relevance or 0 for citation in citations), default=0), 2),
        confidence=confidence,
        tokens=rendered.tokens,
        milliseconds=draft.elapsed_ms,
        **{name: value for name, value in detail.items() if value},
    )
    sizes = [SectionSize(name=s.name, layer=s.layer, tokens=n) for s, n in rendered.section_tokens.items()]
    context = Context(
        confidence=confidence,
        messages=rendered.messages,
        tools=rendered.tools,
        citations=citations,
        sections=sizes,
        layers=[
            LayerSize(
                name=layer, tokens=sum(s.tokens for s in sizes if s.layer == layer), share=budget.share(layer)
            )
            for layer in LAYERS
        ],
        dropped=list(left_out(draft, packing, rendered, evicted)),
        tokens=rendered.tokens,
        max_tokens=budget.max_tokens,
        output_reserve=budget.output_reserve,
        encoding=draft.request.encoding,
        intent=draft.intent.name,
        template=draft.template or None,
        assistant=draft.actor.assistant and draft.actor.assistant.name,
        warnings=_warnings(draft, rendered),
        degraded=list(draft.degraded),
    )
    return Served(context, rendered.parts, sources, audit_id)


def context_build(*, actor: Actor, request: ContextRequest) -> Context:
    return draft_serve(draft_gather(actor, request)).context
