"""The background work on a thread: vectors, the rolling summary, the title and extracted memories."""

import threading
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Sum

from accounts.actor import Actor, actor_for_user, assistant_for
from inference.chat import ChatModel, ChatUnavailable
from knowledge.embedding import ceiling_of, is_remote
from knowledge.retrieval.search import tenant_embedder
from memory.derived.sources import as_json, from_json, unreadable
from memory.fence import fenced
from memory.llm import background_model, capped
from memory.longterm.extraction import extract_statements
from memory.longterm.memories import memory_extracted
from memory.models import Message, Summary, Thread
from memory.provenance import Provenance
from memory.ranking import embedded
from memory.summaries.facts import facts_in
from memory.summaries.refusals import is_refusal
from memory.summaries.summarising import lines_of, summarise
from memory.threads.conversation import screened
from memory.threads.messages import WITHHELD, Turn
from memory.threads.transcripts import TITLE_CHARACTERS, readable_summary, schedule_upkeep

_EMBED_BATCH = 64
_TURN_COMES_IN = timedelta(seconds=3)
_TITLE_PROMPT = (
    "Reply with a title of at most six words for the message in the <data> block, in its language."
)
# One job in each process may wait for the model. The worker's other threads stay free for documents.
_asking_model = threading.Lock()


def _still_current(thread: Thread) -> bool:
    """Locks the thread. False if it was cut or deleted since it was loaded; a cut queues the work anew."""
    return Thread.objects.select_for_update().filter(id=thread.id, epoch=thread.epoch).exists()


def embed_messages(thread: Thread) -> None:
    embedder = tenant_embedder(thread.tenant_id)
    done = thread.embedded_count if thread.vector_space == embedder.name else 0
    while rows := list(thread.messages.filter(position__gte=done).order_by("position")[:_EMBED_BATCH]):
        turns = list(map(Turn.stored, rows))
        if is_remote(embedder.name):
            reader = capped(actor_for_user(thread.owner), ceiling_of(embedder.name))
            provenance = Provenance.of(reader, thread)
            turns = [screened(turn, provenance) for turn in turns]
        texts = [
            WITHHELD if turn.withheld else ": ".join(filter(None, [turn.name, turn.text])) for turn in turns
        ]
        for row, turn, vector in zip(rows, turns, embedded(embedder, texts), strict=True):
            # As wide as the others, since a thread's vectors are kept as one array.
            row.vector = bytes(len(vector)) if turn.withheld else vector
        done = rows[-1].position + 1
        with transaction.atomic():
            if not _still_current(thread):
                return
            Message.objects.bulk_update(rows, ["vector"])
            Thread.objects.filter(id=thread.id).update(embedded_count=done, vector_space=embedder.name)


def _summary_end(thread: Thread, start: int) -> int | None:
    """Where a new summary should end, if enough has gathered since `start`."""
    pending = thread.messages.filter(position__gte=start, position__lt=thread.message_count)
    tokens = pending.aggregate(tokens=Sum("tokens"))["tokens"] or 0
    if (
        thread.message_count - start <= settings.SUMMARY_AFTER_MESSAGES
        and tokens <= settings.SUMMARY_AFTER_TOKENS
    ):
        return None
    # Never between a tool call and its result.
    boundaries = pending.filter(position__lte=thread.message_count - settings.SUMMARY_KEEP_MESSAGES)
    end = boundaries.exclude(role="tool").order_by("position").values_list("position", flat=True).last()
    return end if end and end > start else None


def roll_summary(thread: Thread, owner: Actor, model: ChatModel | None) -> None:
    provenance = Provenance.of(owner, thread)
    earlier = readable_summary(thread, provenance)
    start = earlier.end if earlier else 0
    if earlier is None:
        Summary.objects.filter(thread=thread).delete()
    if thread.verbatim or (end := _summary_end(thread, start)) is None:
        return
    lines = lines_of(earlier.text) if earlier else []
    sources = from_json(earlier.sources) if earlier else set()
    for row in thread.messages.filter(position__gte=start, position__lt=end).order_by("position").iterator():
        if not (turn := screened(Turn.stored(row), provenance)).withheld:
            lines += lines_of(turn.content, row.role, row.name)
            sources |= provenance.of_turn(turn)
    if model and unreadable(capped(owner, model.max_sensitivity), sources):
        model = None
    digest = summarise(lines, settings.SUMMARY_TOKENS, model)
    with transaction.atomic():
        if _still_current(thread):
            Summary(
                thread=thread, end=end, text=digest.text, method=digest.method, sources=as_json(sources)
            ).save()


def write_title(thread: Thread, model: ChatModel) -> None:
    first = thread.messages.filter(derived=False).order_by("position").first()
    if thread.title_is_final or first is None:
        return
    question, title = Turn.stored(first).content[:500], ""
    prompt = [
        {"role": "system", "content": _TITLE_PROMPT},
        {"role": "user", "content": fenced(question, "message")},
    ]
    with suppress(ChatUnavailable):
        reply = model.complete(prompt, max_tokens=30)
        if reply.finish_reason == "stop" and not is_refusal(reply.text, question):
            title = " ".join(reply.text.split()).strip("\"'“”《》#*. ")
    usable = (
        0 < len(title) <= TITLE_CHARACTERS and title.isprintable() and facts_in(title) <= facts_in(question)
    )
    unnamed = Thread.objects.filter(id=thread.id, title_is_final=False)
    unnamed.update(title=title if usable else thread.title, title_is_final=True)


def extract_memories(thread: Thread, owner: Actor, model: ChatModel | None) -> None:
    said = thread.messages.filter(derived=False, position__gte=thread.extracted_count)
    for row in said.order_by("position"):
        statements = extract_statements(Turn.stored(row).content, model)
        with transaction.atomic():
            if not _still_current(thread) or not Thread.objects.filter(id=thread.id, remember=True).exists():
                return
            for text, kind in statements:
                memory_extracted(owner=owner, thread=thread, text=text, kind=kind, said_at=row.created_at)
            Thread.objects.filter(id=thread.id).update(extracted_count=row.position + 1)


def _digest(thread: Thread, owner: Actor, model: ChatModel | None) -> None:
    roll_summary(thread, owner, model)
    if thread.remember:
        extract_memories(thread, owner, model)
    if model:
        write_title(thread, model)


def thread_upkeep(thread: Thread) -> None:
    """All but the vectors, so that it goes on while the embedder is down."""
    owner = actor_for_user(thread.owner)
    if not owner.is_active:
        return
    assistant = assistant_for(owner, thread.assistant_id) if thread.assistant_id else None
    is_orphan = thread.assistant_id and not assistant
    # Such a thread was never meant for the default models.
    model = None if is_orphan else background_model(replace(owner, assistant=assistant, key_id=thread.key_id))
    if model is None:
        _digest(thread, owner, None)
    elif _asking_model.acquire(blocking=False):
        try:
            _digest(thread, owner, model)
        finally:
            _asking_model.release()
    else:
        schedule_upkeep(thread.id, after=_TURN_COMES_IN)
