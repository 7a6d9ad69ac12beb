"""Answers: by the language model where there is one and it may see the material, else by quoting."""

import logging
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from hashlib import sha256
from time import monotonic
from typing import cast

from accounts.actor import Actor, actor_refreshed
from accounts.audit import CITED, cited_row_id
from accounts.errors import Conflict, Invalid, Unavailable
from accounts.usage import Meter
from context.answers.citing import CitationCheck
from context.answers.derivation import sources_in_prompt, sources_quoted
from context.answers.extractive import nothing_found, quoted_answer
from context.answers.result import Answer, Mode, TokensUsed
from context.answers.routing import Route, Router, Screen, wording_of
from context.answers.support import Unsupported, unsupported_sentences
from context.candidates import Exchange, Tools
from context.draft import Draft
from context.pipeline import Served, draft_serve, has_material
from context.request import ContextRequest
from context.result import Citation
from inference.chat import ChatModel, ChatUnavailable, Reply
from knowledge.models import KnowledgeBase
from knowledge.retrieval.relevance import Confidence
from memory.derived.sources import Source, audit_served, unreadable
from memory.models import SourceKind
from memory.threads.messages import ChatMessage
from memory.threads.transcripts import (
    CUT_OFF,
    MessagesInput,
    MessageView,
    Outcome,
    actor_for_call,
    message_by_client_id,
    messages_append,
)

logger = logging.getLogger(__name__)

_RECHECK_SECONDS = 0.25


def _access_changed() -> Conflict:
    return Conflict("Access to a source changed during the answer. Ask again.", code="access_changed")


@dataclass
class _Answering:
    router: Router
    routes: Iterator[Route]
    route: Route | None
    draft: Draft
    served: Served
    reason: str
    reply_id: str | None
    # What a first try of this request stored.
    earlier: MessageView | None = None
    _made_from: frozenset[Source] = frozenset()
    _checked: tuple[float, int] = (0, -1)
    _has_failed: bool = False

    def events(self, *, streamed: bool) -> Iterator[str | Answer]:
        answer = None
        if self.earlier:
            answer = self._repeated(self.earlier)
            yield from (answer.answer, answer)
            return
        while self.route and has_material(self.served.parts):
            if answer := (yield from self._generate(self.route.model, streamed)):
                break
            self._fall_back()
        if answer is None:
            self.route, self._made_from = None, frozenset()
            answer = self._quote()
            self._check_access(always=True)
            self._keep(answer.answer.partition("\n")[2])
            yield answer.answer
        yield self._stored(self._recorded(answer))

    def _fall_back(self) -> None:
        self._has_failed, self.reason, self.route = True, "model_failed", None
        # The instructions and the question may not fit the next model's window.
        with suppress(Invalid):
            if route := next(self.routes, None):
                self.served = draft_serve(route.draft, action="answer.fallback", llm=route.llm.name)
                self.route, self.draft = route, route.draft

    def _keep(self, wording: str) -> None:
        if wording:
            self.router.keep_from_lower_models(wording, self._made_from, self.draft)

    def _recorded(self, answer: Answer) -> Answer:
        meter, llm = self.router.meter, self.route.llm if self.route else None
        meter.count(llm, requests=1)
        answer.llm, answer.usage = llm.name if llm else None, TokensUsed.model_validate(dict(meter.total))
        if answer.citations:
            documents = [citation.document for citation in answer.citations]
            audit_served(
                actor=self.draft.actor,
                action=CITED,
                event_id=cited_row_id(self.served.audit_id),
                sources=[
                    Source(SourceKind.DOCUMENT, document.id, document.version) for document in documents
                ],
                answer=str(self.served.audit_id),
                llm=answer.llm,
            )
        return answer

    def _check_access(self, *, always: bool = False) -> None:
        """A revocation holds from the next piece of text."""
        last_time, last_revision = self._checked
        revision = KnowledgeBase.of(self.draft.actor.tenant_id).access_revision
        if always or revision != last_revision or monotonic() - last_time > _RECHECK_SECONDS:
            if unreadable(actor_refreshed(self.draft.actor), self.served.sources):
                raise _access_changed()
            self._checked = (monotonic(), revision)

    def _pieces(self, model: ChatModel, streamed: bool) -> Generator[str | Reply, None, None]:
        context = self.served.context
        if streamed and not self._may_only_call():
            yield from model.stream(context.messages, max_tokens=context.output_reserve, tools=context.tools)
        else:
            reply = model.complete(context.messages, max_tokens=context.output_reserve, tools=context.tools)
            yield from ("" if self._may_only_call() else reply.text, reply)

    def _may_only_call(self) -> bool:
        """With nothing to go on but tools, what the model would write is its own invention."""
        others = [part for part in self.served.parts if not isinstance(part, Tools)]
        return self.draft.request.without_material == "tools_only" and not has_material(others)

    def _generate(self, model: ChatModel, streamed: bool) -> Generator[str, None, Answer | None]:
        check = CitationCheck({citation.n for citation in self.served.context.citations})
        text, reply = "", Reply("")
        self._made_from = sources_in_prompt(self.draft, self.served.parts)
        try:
            with closing(self._pieces(model, streamed)) as pieces:
                for piece in pieces:
                    if isinstance(piece, Reply):
                        reply, checked = piece, check.finish()
                    else:
                        checked = check.feed(_storable(piece))
                    self._check_access(always=isinstance(piece, Reply))
                    if checked:
                        text += checked
                        yield checked
        except ChatUnavailable as error:
            logger.warning("No answer from the model: %s", error)
            if text:
                raise Unavailable(str(error), code="llm_unavailable") from None
            return None
        finally:
            # Also for an answer that broke off: the caller has what was sent.
            self._keep(wording_of(text, reply.tool_calls))
        if self._may_only_call() and not reply.tool_calls:
            answer = self._nothing_found()
            yield answer.answer
            return answer
        answer = self._answer(text, "generated", check.cited)
        answer.degraded += ["llm_window"] * reply.is_from_cut_prompt
        answer.tool_calls, answer.finish_reason = reply.tool_calls, reply.finish_reason
        answer.reason = CUT_OFF if reply.finish_reason in ("length", "content_filter") else None
        answer.removed_citations = sorted(check.removed)
        return answer

    def _repeated(self, stored: MessageView) -> Answer:
        check = CitationCheck({citation.n for citation in self.served.context.citations})
        text = stored.content or ""
        check.feed(text + "\n")
        answer = self._answer(text, cast(Mode, stored.mode or "generated"), check.cited)
        answer.reason, answer.message = stored.reason, stored.id
        answer.confidence = cast(Confidence, stored.confidence or answer.confidence)
        answer.llm, answer.usage = stored.llm, TokensUsed(**stored.usage or {})
        answer.tool_calls = stored.tool_calls
        answer.finish_reason = "tool_calls" if stored.tool_calls else "stop"
        return answer

    def _nothing_found(self) -> Answer:
        answer = self._answer(nothing_found(self.draft), "nothing_found", set())
        answer.confidence = "none"
        return answer

    def _unsupported(self, text: str, citations: list[Citation]) -> list[Unsupported]:
        turns = (turn for part in self.served.parts if isinstance(part, Exchange) for turn in part.turns)
        given = [self.draft.actor.display_name, *(turn.content for turn in turns if turn.role == "tool")]
        return unsupported_sentences(text, citations, "\n".join(given))

    def _quote(self) -> Answer:
        text, found = quoted_answer(self.draft, self.served, self.reason)
        if not found:
            return self._nothing_found()
        self._made_from = sources_quoted(self.draft, self.served.parts, [(q.text, q.number) for q in found])
        answer = self._answer(text, "extractive", {quote.number for quote in found if quote.number})
        answer.confidence = "high" if answer.confidence == "high" else "low"
        answer.reason = self.reason
        return answer

    def _answer(self, text: str, mode: Mode, cited: set[int]) -> Answer:
        context = self.served.context
        citations = [citation for citation in context.citations if citation.n in cited]
        return Answer(
            answer=text,
            citations=citations,
            unsupported=self._unsupported(text, citations) if mode == "generated" else [],
            uncited=[c for c in context.citations if c.n not in cited and c.relevance is not None],
            confidence=context.confidence,
            mode=mode,
            tokens=context.tokens,
            dropped=context.dropped,
            degraded=context.degraded + ["llm"] * self._has_failed,
            assistant=context.assistant,
        )

    def _stored(self, answer: Answer) -> Answer:
        request = self.router.request
        if request.thread is None:
            return answer
        asked = [] if request.query is None else [ChatMessage(role="user", content=request.query)]
        reply = ChatMessage.model_validate(
            {"role": "assistant", "content": answer.answer, "tool_calls": answer.tool_calls}
        )
        messages = [*request.messages, *asked]
        if self.reply_id:
            # Two tries that overlap both come this far.
            reply.id = self.reply_id
            messages = [
                m.model_copy(update={"id": m.id or f"{reply.id}:{n}"}) for n, m in enumerate(messages)
            ]
        stored = messages_append(
            actor=self.draft.actor,
            thread_id=request.thread,
            data=MessagesInput.model_construct(messages=[*messages, reply]),
            sources=self.served.sources,
            answer_sources=self._made_from,
            outcome=Outcome(
                answer.mode,
                answer.reason,
                answer.confidence,
                answer.llm,
                dict(answer.usage),
                [(each.start, each.end) for each in answer.unsupported],
            ),
        )
        answer.message = stored[-1].id
        return answer


def _storable(text: str) -> str:
    return text.replace("\x00", "").encode(errors="replace").decode()


def _prepare(
    actor: Actor, request: ContextRequest, request_id: str | None, screen: Screen | None
) -> _Answering:
    reply_id = earlier = None
    if request.thread:
        actor.require_writable()
    if request.thread and request_id:
        body = request.model_dump_json(exclude={"stream"})
        reply_id = sha256(f"{request_id}\n{body}".encode()).hexdigest()
        if earlier := message_by_client_id(actor=actor, thread_id=request.thread, client_id=reply_id):
            if earlier.withheld:
                raise _access_changed()
            request = request.model_copy(update={"messages": []})
    actor = actor_for_call(actor, request.assistant, request.thread)
    router = Router(actor, request, Meter(actor), screen, is_repeat=earlier is not None)
    if router.llms and not earlier:
        router.meter.check_quotas()
    routes = router.routes()
    route = next(routes, None)
    draft = route.draft if route else router.draft_to_quote()
    served = draft_serve(draft, action="answer", llm=route.llm.name if route and not earlier else None)
    reason = "above_ceiling" if router.llms and not route else "no_model"
    return _Answering(router, routes, route, draft, served, reason, reply_id, earlier)


def answer_stream(
    *, actor: Actor, request: ContextRequest, request_id: str | None = None, screen: Screen | None = None
) -> Iterator[str | Answer]:
    """Pieces of text, and last the `Answer`. A bad request is refused by this call, before the first piece.

    Iterating raises a `ServiceError` if the model breaks off or access changes. Nothing is stored then.
    A repeat with the same `request_id` returns the answer that is on the thread.
    """
    return _prepare(actor, request, request_id, screen).events(streamed=True)


def answer_create(
    *, actor: Actor, request: ContextRequest, request_id: str | None = None, screen: Screen | None = None
) -> Answer:
    *_, answer = _prepare(actor, request, request_id, screen).events(streamed=False)
    assert isinstance(answer, Answer)
    return answer
