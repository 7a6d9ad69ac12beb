from accounts.models.audit import AuditEvent, ChangeEvent, QueryText, ReadEvent
from accounts.models.identity import GenericRoleGrant, Membership, Role, Tenant, User
from accounts.models.keys import ApiKey, IdempotencyRecord

__all__ = [
    "ApiKey",
    "AuditEvent",
    "ChangeEvent",
    "GenericRoleGrant",
    "IdempotencyRecord",
    "Membership",
    "QueryText",
    "ReadEvent",
    "Role",
    "Tenant",
    "User",
]
