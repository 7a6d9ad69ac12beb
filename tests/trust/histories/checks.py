"""After a step, each way in shows a person the markers that the model allows, and no others."""

import json
from contextlib import suppress

import pytest
from django.test import Client

from accounts.errors import Conflict, NotFound
from context.pipeline import context_build
from context.request import ContextRequest
from knowledge.documents.reading import document_text
from knowledge.index.protocols import Scope
from knowledge.models import Document
from knowledge.retrieval.search import SearchRequest, retrieve
from memory.longterm.entries import entry_list
from memory.longterm.memories import MemoryFilters, memory_list
from memory.threads.transcripts import message_list
from tests.trust.histories.history import markers
from tests.web.visitor import Visitor


def _findable(history, person):
    return {paper.serving.marker for paper in history.papers if paper.found_by(person)}


def _of_notes(notes, person):
    return {part.marker for note in notes if note.readable_by(person) for part in (note, *note.sources)}


def _search(actor, query="budget", **options):
    request = SearchRequest(query=query, **{"top_k": 50, "rerank": False, **options})
    return markers([result.served.text for result in retrieve(actor=actor, request=request).results])


def check_services(history, person, tally):
    """The services that every way in calls. Of the versions, those of the document that was last changed."""
    actor, talk = history.actor(person), history.talks[person]
    assert _search(actor, legs=["bm25", "dense"]) == _findable(history, person)
    paper = history.touched
    for number, text in ((text.number, text) for text in paper.texts):
        shown = ""
        with suppress(NotFound, Conflict):
            shown = document_text(actor=actor, document_id=history.ids[paper], number=number)[1]
        assert markers(shown) == ({text.marker} if text.opens_for(person) else set())
        tally["kept closed"] += text.built and paper.writable_by(person) and not shown
    if paper.pinned:
        history.check_pins(person, context_build(actor=actor, request=ContextRequest(query="Hello", top_k=0)))
    if talk.replies:
        messages = message_list(actor=actor, thread_id=talk.thread)
        assert [message.content for message in messages[::2]] == ["Budget?"] * len(talk.replies)
        for reply, message in zip(talk.replies, messages[1::2], strict=True):
            assert (reply.marker in (message.content or "")) == reply.readable_by(person)
            tally["withheld" if message.withheld else "shown"] += 1
    if history.memories:
        memories = memory_list(actor=actor, filters=MemoryFilters(superseded=True))
        assert markers([memory.text for memory in memories]) == _of_notes(history.memories, person)
    if history.entries:
        entries = entry_list(actor=actor, project_id=history.company.project)
        assert markers([entry.text for entry in entries]) == _of_notes(history.entries, person)
    tally["notes"] += len(history.memories) + len(history.entries)


def _post(api, path, body):
    headers = {"Authorization": f"Bearer {api.key}", "Accept": "application/json, text/event-stream"}
    response = Client().post(path, json.dumps(body), "application/json", headers=headers)
    assert response.status_code == 200, response.content
    return response.json()


def check_ways_in(history, person):
    """REST, MCP, the chat route and the pages, for every document."""
    api, actor, findable = (
        history.company.apis[person.name],
        history.actor(person),
        _findable(history, person),
    )
    readable = {marker for marker, thing in history.by_marker.items() if thing.readable_by(person)}
    call = {"name": "search", "arguments": {"query": "budget", "top_k": 50}}
    assert markers(api.search("budget", top_k=50)) == findable
    assert (
        markers(_post(api, "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}))
        == findable
    )
    known = {str(history.ids[p]) for p in history.papers if p.readable_by(person) or p.writable_by(person)}
    assert {row["id"] for row in api.get("/documents")["results"]} == known
    visitor, thread = Visitor(api), history.talks[person].thread
    for paper in history.papers:
        path = f"/documents/{history.ids[paper]}"
        for number, text in ((text.number, text) for text in paper.texts):
            opened = {text.marker} if text.opens_for(person) else set()
            assert markers(api.send("get", f"{path}/text", {"version": number}).content) == opened
            assert opened <= markers(visitor.client.get(path, {"version": number}).content) <= readable
    outputs = [
        _post(
            api,
            "/v1/chat/completions",
            {"model": "knowgate", "messages": [{"role": "user", "content": "Budget?"}]},
        ),
        api.post("/memories/search", query="concerns"),
        api.get(f"/threads/{thread}"),
        api.get(f"/threads/{thread}/messages"),
        visitor.read(f"/projects/{history.company.project}"),
    ]
    assert markers(outputs) <= readable
    hidden = {paper.serving.marker for paper in history.papers if paper.serving} - findable
    with pytest.MonkeyPatch.context() as patch:
        # With room for one hit in the leg, a query that suits a hidden document finds a readable one.
        patch.setattr("knowledge.retrieval.legs.LEG_DEPTH", 1)
        assert not (hidden and findable) or _search(actor, f"budget {min(hidden)}", top_k=1, legs=["dense"])
    with pytest.MonkeyPatch.context() as patch:
        # The gate alone is enough, with every document in scope.
        documents = Document.objects.filter(uuid__in=[history.ids[paper] for paper in history.papers])
        everything = Scope(actor.tenant_id, included=frozenset(documents.values_list("id", flat=True)))
        patch.setattr("knowledge.retrieval.search.scope_for", lambda *_: everything)
        assert _search(actor) == findable
