from django.urls import include, path, re_path

from knowgate.adapters.chat import views as chat
from knowgate.adapters.dify import views as dify
from knowgate.adapters.doors import door
from knowgate.adapters.mcp import views as mcp

_MCP = r"mcp(?:/(?P<tenant>[a-z0-9_-]+))?/?$"

urlpatterns = [
    re_path(rf"^{_MCP}", door(mcp.refusal, post=mcp.serve)),
    path(mcp.METADATA_PATH, door(mcp.refusal, get=mcp.describe_resource)),
    re_path(rf"^\{mcp.METADATA_PATH}/{_MCP}", door(mcp.refusal, get=mcp.describe_resource)),
    path("v1/models", door(chat.refusal, get=chat.list_models)),
    path("v1/models/<path:name>", door(chat.refusal, get=chat.read_model)),
    path("v1/chat/completions", door(chat.refusal, post=chat.complete)),
    path("dify/retrieval", door(dify.refusal, post=dify.retrieve)),
    path("scim/v2/", include("knowgate.adapters.scim.urls")),
]
