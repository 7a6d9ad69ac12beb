from csp.middleware import CSPMiddleware
from django.urls import path
from django.utils.decorators import decorator_from_middleware
from drf_spectacular.views import SpectacularSwaggerSplitView
from rest_framework.routers import SimpleRouter

from knowgate.api import (
    access,
    assistants,
    audit,
    collections,
    connections,
    context,
    curation,
    documents,
    feedback,
    files,
    grants,
    graph,
    imports,
    keys,
    labelling,
    memories,
    people,
    privacy,
    projects,
    prompts,
    provider,
    search,
    sources,
    threads,
    usage,
)
from knowgate.api.schema import schema_document

router = SimpleRouter(trailing_slash=False, use_regex_path=False)
router.routes[0] = router.routes[0]._replace(mapping=router.routes[0].mapping | {"delete": "destroy_all"})
# The first that matches serves, so the calls that are made most come first.
for prefix, view_set in [
    ("search", search.Search),
    ("", context.Contexts),
    ("threads", threads.Threads),
    ("threads/<thread_id>/messages", threads.Messages),
    ("memories", memories.Memories),
    ("documents", documents.Documents),
    ("documents/<document_id>/versions", documents.Versions),
    ("documents/<document_id>/graph", graph.Neighbours),
    ("documents/<document_id>/relations", graph.Relations),
    ("documents/<target_id>", grants.DocumentGrants),
    ("reread", files.Rereading),
    ("files", files.Files),
    ("collections", collections.Collections),
    ("collections/<target_id>", grants.CollectionGrants),
    ("projects", projects.Projects),
    ("projects/<project_id>/entries", projects.Entries),
    ("projects/<target_id>", grants.ProjectGrants),
    ("connections", connections.Connections),
    ("connections/<connection_id>/principals", connections.Principals),
    ("sources", sources.Sources),
    ("imports", imports.Imports),
    ("labelling-rules", labelling.Rules),
    ("", people.Self),
    ("users", people.Users),
    ("roles", people.Roles),
    ("keys", keys.Keys),
    ("", access.AccessExplorer),
    ("", provider.Provider),
    ("templates", prompts.Templates),
    ("intents", prompts.Intents),
    ("budget-profiles", prompts.BudgetProfiles),
    ("assistants", assistants.Assistants),
    ("llms", assistants.Llms),
    ("usage", usage.Usage),
    ("feedback", feedback.Feedback),
    ("attention", curation.Attention),
    ("unanswered-questions", curation.UnansweredQuestions),
    ("test-questions", curation.TestQuestions),
    ("test-runs", curation.TestRuns),
    ("audit", audit.Audit),
    ("", privacy.Privacy),
]:
    router.register(prefix, view_set, basename=f"{prefix}-{view_set.__name__}")

_reference = SpectacularSwaggerSplitView.as_view(
    url_name="api:schema", template_name="api/reference.html", throttle_classes=[]
)

app_name = "api"
urlpatterns = [
    *router.urls,
    path("openapi.json", schema_document, name="schema"),
    path("docs", decorator_from_middleware(CSPMiddleware)(_reference), name="openapi-view"),
]
