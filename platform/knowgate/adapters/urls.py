from django.urls import include, path

from knowgate.adapters.chat import views as chat
from knowgate.adapters.dify import views as dify
from knowgate.adapters.endpoints import endpoint, unknown_route
from knowgate.adapters.mcp import views as mcp
from knowgate.adapters.mcp.origins import for_listed_origins

_mcp = for_listed_origins(endpoint(mcp.refusal, "ask", post=mcp.serve))
_metadata = for_listed_origins(endpoint(mcp.refusal, "ask", get=mcp.describe_resource))

urlpatterns = [
    path("mcp", _mcp),
    path("mcp/", _mcp),
    path("mcp/<slug:tenant>", _mcp),
    path(mcp.METADATA_PATH, _metadata),
    path(f"{mcp.METADATA_PATH}/mcp", _metadata),
    path(f"{mcp.METADATA_PATH}/mcp/<slug:tenant>", _metadata),
    path("v1/models", endpoint(chat.refusal, "ask", get=chat.list_models)),
    path("v1/models/<path:name>", endpoint(chat.refusal, "ask", get=chat.read_model)),
    path("v1/chat/completions", endpoint(chat.refusal, "ask", post=chat.complete)),
    path("v1/<path:rest>", unknown_route(chat.refusal, "There are /v1/models and /v1/chat/completions.")),
    path("dify/retrieval", endpoint(dify.refusal, "ask", post=dify.retrieve)),
    path("scim/v2/", include("knowgate.adapters.scim.urls")),
]
