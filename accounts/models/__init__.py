from accounts.models.assistants import Assistant, Llm, UsageDay
from accounts.models.audit import AuditEvent, ChangeEvent, ChangeSeal, QueryText, ReadEvent, ReadSeal, Seal
from accounts.models.connections import Connection, Principal
from accounts.models.identity import GenericRoleGrant, Membership, Role, Tenant, User
from accounts.models.journal import JournalHead, JournalNote, RestoreHold
from accounts.models.key_use import KeyUse
from accounts.models.keys import ApiKey, IdempotencyRecord
from accounts.models.mail import AttentionMail, PasswordLink
from accounts.models.providers import GroupMapping, IdentityProvider, ProviderIdentity
from accounts.models.provisioning import ProvisionedGroup, ProvisionedUser
from accounts.models.retention import Retention

__all__ = [
    "ApiKey",
    "Assistant",
    "AttentionMail",
    "AuditEvent",
    "ChangeEvent",
    "ChangeSeal",
    "Connection",
    "GenericRoleGrant",
    "GroupMapping",
    "IdempotencyRecord",
    "IdentityProvider",
    "JournalHead",
    "JournalNote",
    "KeyUse",
    "Llm",
    "Membership",
    "PasswordLink",
    "Principal",
    "ProviderIdentity",
    "ProvisionedGroup",
    "ProvisionedUser",
    "QueryText",
    "ReadEvent",
    "ReadSeal",
    "RestoreHold",
    "Retention",
    "Role",
    "Seal",
    "Tenant",
    "UsageDay",
    "User",
]
