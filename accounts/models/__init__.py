from accounts.models.audit import AuditEvent, ChangeEvent, QueryText, ReadEvent
from accounts.models.identity import GenericRoleGrant, Membership, Role, Tenant, User
from accounts.models.keys import ApiKey, IdempotencyRecord
from accounts.models.providers import GroupMapping, IdentityProvider, ProviderIdentity

__all__ = [
    "ApiKey",
    "AuditEvent",
    "ChangeEvent",
    "GenericRoleGrant",
    "GroupMapping",
    "IdempotencyRecord",
    "IdentityProvider",
    "Membership",
    "ProviderIdentity",
    "QueryText",
    "ReadEvent",
    "Role",
    "Tenant",
    "User",
]
