"""People as SCIM users. Agents are out of a provider's reach."""

import json
from collections.abc import Callable
from typing import Annotated, Any

from django.db.models import Q, QuerySet
from pydantic import BeforeValidator, Field

from accounts.actor import Actor
from accounts.audit import audit_change
from accounts.errors import Invalid
from accounts.inputs import Name, as_uuid
from accounts.models import Membership, ProviderIdentity, ProvisionedUser, User
from accounts.users import Email, NewUser, user_apply, user_create
from knowgate.adapters.endpoints import LenientInput
from knowgate.adapters.scim.protocol import ENTERPRISE, Resource, boolean, common

KIND = "User"
MAX_ATTRIBUTE_CHARACTERS = 32_000
# The user's own fields, those that only the server sets, and Okta's placeholder password.
_NOT_KEPT = {"schemas", "id", "meta", "externalId", "userName", "active", "groups", "password"}


def _managed_by(value: Any) -> Q:
    return Q(**{f"provisioned__attributes__{ENTERPRISE}__manager__value__iexact": str(value)})


LOOKUPS: dict[str, Callable[[Any], Q]] = {
    "id": lambda value: Q(id=as_uuid(value)),
    # Providers name people by their address. Someone who was added by hand must be found, or they could
    # neither be created, since the address is taken, nor deactivated.
    "username": lambda value: (
        Q(username__iexact=value) | Q(email__iexact=value, provisioned=None) & ~Q(email="")
    ),
    "externalid": lambda value: Q(provisioned__external_id=value),
    "displayname": lambda value: Q(display_name__iexact=value),
    "active": lambda value: Q(is_active=boolean(value)),
    "emails": lambda value: Q(email__iexact=value),
    "emails.value": lambda value: Q(email__iexact=value),
    # A user has one address here, and it is their work address.
    "emails.type": lambda value: ~Q(email="") if str(value).lower() == "work" else Q(id=None),
    **dict.fromkeys(
        ("manager", "manager.value", f"{ENTERPRISE}:manager".lower(), f"{ENTERPRISE}:manager.value".lower()),
        _managed_by,
    ),
}

_Boolean = Annotated[bool | None, BeforeValidator(lambda value: None if value is None else boolean(value))]


class _Address(LenientInput):
    value: Email | None = None
    type: str | None = None
    primary: _Boolean = None


class _Name(LenientInput):
    formatted: str | None = None
    givenName: str | None = None
    familyName: str | None = None


class _User(LenientInput):
    userName: Name
    externalId: str | None = Field(None, max_length=254)
    active: _Boolean = None
    displayName: str | None = None
    name: _Name | None = None
    emails: list[_Address] | None = None

    @property
    def email(self) -> str:
        addresses = [address for address in self.emails or [] if address.value]
        addresses.sort(key=lambda address: (not address.primary, address.type != "work"))
        return str(addresses[0].value) if addresses else ""

    @property
    def full_name(self) -> str:
        name = self.name or _Name()
        return self.displayName or name.formatted or " ".join(filter(None, [name.givenName, name.familyName]))


def rows(actor: Actor) -> QuerySet[User]:
    """Includes people who were added by hand, so that a provider can find them and take them over."""
    people = User.objects.filter(tenant=actor.tenant_id, kind=User.Kind.PERSON)
    return people.exclude(provisioned__deleted=True, is_active=False).select_related("provisioned")


def represent(user: User, wanted: Callable[[str], bool]) -> Resource:
    known = getattr(user, "provisioned", None) or ProvisionedUser(
        attributes={"displayName": user.display_name} if user.display_name else {}, updated_at=user.created_at
    )
    resource = known.attributes | common(KIND, user.id, known.external_id, user.created_at, known.updated_at)
    resource["schemas"] += [name for name in known.attributes if name.startswith("urn:")]
    if not any(address.get("value") == user.email for address in resource.get("emails") or []):
        resource["emails"] = [{"value": user.email, "type": "work", "primary": True}] if user.email else []
    return resource | {"userName": user.username, "active": user.is_active}


def _place_manager(attributes: Resource) -> None:
    """Entra sends an id, an object or a list of one, in the extension or beside it. It reads the standard form."""
    extension = attributes[ENTERPRISE] if isinstance(attributes.get(ENTERPRISE), dict) else {}
    manager = attributes.pop("manager", extension.pop("manager", None))
    if isinstance(manager, list):
        manager = manager[-1] if manager else None
    if manager:
        attributes[ENTERPRISE] = extension | {
            "manager": manager if isinstance(manager, dict) else {"value": manager}
        }


def save(actor: Actor, user: User | None, resource: Resource) -> User:
    sent = _User.model_validate(resource)
    attributes = {name: value for name, value in resource.items() if name not in _NOT_KEPT}
    if len(json.dumps(attributes, ensure_ascii=False)) > MAX_ATTRIBUTE_CHARACTERS:
        raise Invalid(f"A user's attributes may take at most {MAX_ATTRIBUTE_CHARACTERS:,} characters.")
    for address in attributes.get("emails") or []:
        if address.get("primary") is not None:
            address["primary"] = boolean(address["primary"])
    _place_manager(attributes)
    profile = NewUser(
        username=sent.userName, email=sent.email, display_name=sent.full_name[:254], is_active=sent.active
    )
    if user is None:
        user = user_create(actor=actor, data=profile, origin=Membership.Origin.SCIM)
    else:
        detail = user_apply(user, profile, Membership.Origin.SCIM)
        audit_change(actor=actor, action="user.update", target=user.id, **detail)
    user.provisioned, _ = ProvisionedUser.objects.update_or_create(
        user=user, defaults={"external_id": sent.externalId or "", "attributes": attributes, "deleted": False}
    )
    return user


def delete(actor: Actor, user: User) -> None:
    """Frees their names, so that a namesake inherits nothing. Erasure is left to an admin."""
    freed = f"{user.username[:230]} (deleted {user.id.hex[:8]})"
    user_apply(user, NewUser(username=freed, email="", is_active=False), Membership.Origin.SCIM)
    user.provisioned_groups.clear()
    user.memberships.filter(origin__in=[Membership.Origin.SCIM, Membership.Origin.OIDC]).delete()
    ProviderIdentity.objects.filter(user=user).delete()
    ProvisionedUser.objects.update_or_create(
        user=user, defaults={"external_id": "", "attributes": {}, "deleted": True}
    )
    audit_change(actor=actor, action="user.deprovision", target=user.id)
