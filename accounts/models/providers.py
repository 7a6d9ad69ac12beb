from django.db import models

from accounts.encryption import EncryptedField
from accounts.models.identity import Role, Tenant, User


class IdentityProvider(models.Model):
    """A tenant's OpenID Connect provider."""

    tenant = models.OneToOneField(Tenant, models.CASCADE, primary_key=True, related_name="provider")
    name = models.CharField(max_length=254)
    enabled = models.BooleanField(default=True)
    issuer = models.CharField(max_length=500)
    # False for one that was entered before KNOWGATE_OUTBOUND_HOSTS existed, and may be anywhere.
    issuer_is_guarded = models.BooleanField(default=False)
    client_id = models.CharField(max_length=254)
    client_secret = EncryptedField(blank=True)
    # Access tokens for this audience are accepted by the API. Empty accepts none.
    audience = models.CharField(max_length=500, blank=True)
    other_audiences = models.JSONField(default=list)
    # Their access tokens count as well, under their own keys. They must know people by the same subjects.
    other_issuers = models.JSONField(default=list)
    # What an MCP client is told to ask for. Empty tells it `scopes`.
    token_scopes = models.CharField(max_length=500, blank=True)
    # The claim that names a person alike in ID tokens and access tokens.
    subject_claim = models.CharField(max_length=254, default="sub")
    scopes = models.CharField(max_length=500, default="openid profile email")
    groups_claim = models.CharField(max_length=254, default="groups")
    create_users = models.BooleanField(default=True)
    # Only people with a verified address in one of these get in. Null is no limit.
    allowed_domains = models.JSONField(null=True)
    # For providers that control their users' addresses, and do not mark them as verified.
    trust_email = models.BooleanField(default=False)
    # Admins keep their passwords either way, so that a broken provider locks nobody out for good.
    allow_passwords = models.BooleanField(default=True)

    @property
    def token_audiences(self) -> list[str]:
        return [self.audience, *self.other_audiences] if self.audience else []

    @property
    def token_issuers(self) -> list[str]:
        return [issuer.rstrip("/") for issuer in (self.issuer, *self.other_issuers)]

    def __str__(self) -> str:
        return f"the identity provider of {self.tenant}"


class ProviderIdentity(models.Model):
    """The user whom a provider's subject stands for. Names and addresses change; this does not."""

    provider = models.ForeignKey(IdentityProvider, models.CASCADE, related_name="identities")
    subject = models.CharField(max_length=255)
    user = models.OneToOneField(User, models.CASCADE, related_name="identity")
    # When the provider last changed this user's roles, in Unix time. Older tokens no longer set them.
    groups_changed_at = models.FloatField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["provider", "subject"], name="subject_unique")]


class GroupMapping(models.Model):
    """Members of a provider's group hold a role. A group without a mapping gives nothing."""

    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="group_mappings")
    group = models.CharField(max_length=254)
    role = models.ForeignKey(Role, models.CASCADE, related_name="group_mappings")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["group", "role"], name="group_mapping_unique")]
