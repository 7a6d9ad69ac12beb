from django.urls import path

from knowgate.adapters.endpoints import endpoint, unknown_route
from knowgate.adapters.scim import discovery, groups, users, views
from knowgate.adapters.scim.protocol import refusal

_all = endpoint(refusal, "manage", get=views.find, post=views.create)
_one = endpoint(refusal, "manage", get=views.read, put=views.replace, patch=views.modify, delete=views.delete)
_schemas = endpoint(refusal, "manage", get=discovery.schemas)
_resource_types = endpoint(refusal, "manage", get=discovery.resource_types)

urlpatterns = [
    path("Users", _all, {"kind": users}),
    path("Users/<identifier>", _one, {"kind": users}),
    path("Groups", _all, {"kind": groups}),
    path("Groups/<identifier>", _one, {"kind": groups}),
    path("Schemas", _schemas),
    path("Schemas/<identifier>", _schemas),
    path("ResourceTypes", _resource_types),
    path("ResourceTypes/<identifier>", _resource_types),
    path("ServiceProviderConfig", endpoint(refusal, "manage", get=discovery.configuration)),
    path("<path:rest>", unknown_route(refusal, "The resources are /Users and /Groups.")),
]
