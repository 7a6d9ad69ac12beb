from pydantic import BaseModel
from rest_framework.decorators import action

from accounts import providers
from accounts.errors import NotFound
from accounts.models import IdentityProvider
from knowgate.api.base import Resource, operation
from knowgate.api.hooks import Request
from knowgate.api.paging import Page


class ProviderOut(BaseModel):
    name: str
    issuer: str
    client_id: str
    audience: str
    other_audiences: list[str]
    other_issuers: list[str]
    token_scopes: str
    subject_claim: str
    scopes: str
    groups_claim: str
    enabled: bool
    create_users: bool
    allowed_domains: list[str] | None
    trust_email: bool
    allow_passwords: bool


class MappingOut(BaseModel):
    group: str
    role: str


def _provider_out(provider: IdentityProvider | None) -> ProviderOut:
    if provider is None:
        raise NotFound("identity provider")
    return ProviderOut.model_validate(provider, from_attributes=True)


class Provider(Resource):
    tag = "Identity provider"

    @action(detail=False, url_path="identity-provider")
    @operation("read_provider", "manage")
    def provider(self, request: Request) -> ProviderOut:
        return _provider_out(providers.provider_get(actor=request.actor))

    @provider.mapping.put
    @operation("save_provider", "manage")
    def save_provider(self, request: Request, body: providers.ProviderInput) -> ProviderOut:
        """With an `audience`, the provider's access tokens work as bearer tokens."""
        return _provider_out(providers.provider_save(actor=request.actor, data=body))

    @provider.mapping.delete
    @operation("delete_provider", "manage", status=204)
    def delete_provider(self, request: Request) -> None:
        providers.provider_delete(actor=request.actor)

    @action(detail=False, url_path="group-mappings")
    @operation("list_group_mappings", "manage")
    def groups(self, request: Request) -> Page[MappingOut]:
        found = providers.mapping_list(actor=request.actor)
        return self.page(MappingOut(group=mapping.group, role=mapping.role.name) for mapping in found)

    @groups.mapping.post
    @operation("create_group_mapping", "manage", status=201)
    def map_group(self, request: Request, body: providers.NewMapping) -> MappingOut:
        """Members of the provider's group, by a token's claim or over SCIM, then hold the role."""
        mapping = providers.mapping_create(actor=request.actor, data=body)
        return MappingOut(group=mapping.group, role=mapping.role.name)

    @groups.mapping.delete
    @operation("delete_group_mapping", "manage", status=204)
    def unmap_group(self, request: Request, query: providers.NewMapping) -> None:
        providers.mapping_delete(actor=request.actor, data=query)
