"""The front page: one box, which searches or asks."""

from dataclasses import dataclass, field
from typing import Any, cast
from uuid import UUID

from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from accounts.actor import Actor, actor_with_assistant
from context.assistants import assistants_usable
from knowgate.web.forms import Filters, by_name, projects_by_name
from knowgate.web.highlighting import excerpt, terms_to_highlight
from knowgate.web.markup import passage_as_html
from knowgate.web.pages.document import heading_of
from knowgate.web.responses import show
from knowgate.web.stack import Request
from knowgate.web.vocabulary import TYPES, choices
from knowledge.access.scope import SearchFilters
from knowledge.documents.reading import document_list
from knowledge.models import Collection
from knowledge.retrieval.gate import DocumentRef
from knowledge.retrieval.relevance import DEFAULT_FLOOR
from knowledge.retrieval.search import MAX_QUERY_CHARACTERS, SearchRequest, SearchResult, search
from knowledge.retrieval.spelling import corrected
from knowledge.sensitivity.passages import HEADING_SEPARATOR
from memory.threads.transcripts import thread_list

PASSAGES = 30
PASSAGES_PER_DOCUMENT = 2
WEAK_DOCUMENTS = 5
RECENT_THREADS = 5


class SearchForm(Filters):
    q = forms.CharField(label=_("Question"), required=False, max_length=MAX_QUERY_CHARACTERS)
    collection = forms.ChoiceField(label=_("Collection"), required=False)
    type = forms.ChoiceField(label=_("Type"), required=False, choices=choices(TYPES, _("Any type")))
    assistant = forms.ChoiceField(label=_("Assistant"), required=False)
    project = forms.ChoiceField(label=_("Project"), required=False)

    def submitted(self, request: Request) -> Any:
        return request.POST if request.method == "POST" else request.GET

    def fit(self, actor: Actor) -> None:
        self.collections = dict(by_name(Collection.objects.readable_by(actor)))
        self.projects = projects_by_name(actor)
        self.offer("collection", self.collections.items(), _("All collections"))
        self.assistants = {each.name: each for each in assistants_usable(actor=actor)}
        self.offer("assistant", [(name, name) for name in self.assistants], _("No assistant"))
        self.offer("project", self.projects, _("No project"))

    @property
    def narrowing(self) -> dict[str, Any]:
        """The filters that a conversation shows under its box, each with the words for its value."""
        chosen = {name: self.filled[name] for name in ("collection", "type") if name in self.filled}
        return {name: dict(cast(Any, self.fields[name]).choices)[value] for name, value in chosen.items()}

    @property
    def filters(self) -> SearchFilters:
        chosen = self.filled
        return SearchFilters(
            collections=[chosen["collection"]] if "collection" in chosen else None,
            types=[chosen["type"]] if "type" in chosen else None,
            project=chosen.get("project"),
        )


@dataclass(frozen=True)
class Excerpt:
    url: str
    where: str
    html: str


@dataclass
class Found:
    document: DocumentRef
    relevance: float = 0
    excerpts: list[Excerpt] = field(default_factory=list)


def _by_document(results: list[SearchResult], query: str, collections: dict[UUID, str]) -> list[Found]:
    terms = terms_to_highlight(query)
    found: dict[UUID, Found] = {}
    for result in results:
        document = result.served.document
        entry = found.setdefault(document.id, Found(document))
        entry.relevance = max(entry.relevance, result.relevance)
        worth_it = not entry.excerpts or result.relevance >= DEFAULT_FLOOR
        if worth_it and len(entry.excerpts) < PASSAGES_PER_DOCUMENT:
            passage = result.served.passage
            url = reverse(
                "document", args=[document.id], query={"q": query[:200]}, fragment=f"passage-{passage.anchor}"
            )
            where = (collections.get(document.collection), heading_of(result.served), passage.location)
            html = passage_as_html(excerpt(result.served.text, terms), document, terms)
            entry.excerpts.append(Excerpt(url, HEADING_SEPARATOR.join(filter(None, where)), html))
    return list(found.values())


def search_page(request: Request) -> HttpResponse:
    form = SearchForm(request)
    if request.method == "POST" and form.is_valid():
        # The box is posted, because its other button asks. A search gets an address that can be shared.
        return redirect(reverse("search", query=form.filled))
    if not form.is_valid() or not (query := form.cleaned_data["q"]):
        return home(request, form)
    with form.showing_refusals():
        return _results(request, form, query)
    return home(request, form)


def home(request: Request, form: SearchForm) -> HttpResponse:
    """Also after a refusal, with the question still in its box."""
    threads = thread_list(actor=request.actor).filter(message_count__gt=0)[:RECENT_THREADS]
    has_documents = document_list(actor=request.actor).exists()
    return show(request, "home", form=form, threads=threads, has_documents=has_documents)


def _results(request: Request, form: SearchForm, query: str) -> HttpResponse:
    actor = actor_with_assistant(request.actor, form.filled.get("assistant"))
    response = search(actor=actor, request=SearchRequest(query=query, top_k=PASSAGES, filters=form.filters))
    meant = corrected(query, response.corrections)
    found = _by_document(response.results, meant, form.collections)
    strong = [entry for entry in found if entry.relevance >= DEFAULT_FLOOR]
    weak = [entry for entry in found if entry.relevance < DEFAULT_FLOOR][:WEAK_DOCUMENTS]
    return show(
        request,
        "results",
        form=form,
        query=query,
        meant=meant,
        strong=strong,
        weak=weak,
        degraded=response.degraded,
    )
