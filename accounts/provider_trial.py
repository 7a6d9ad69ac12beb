"""What a sign-in with some claims would lead to, worked out by doing it and rolling it back."""

from dataclasses import dataclass, field

from django.db import transaction

from accounts.actor import Actor, actor_for_user
from accounts.claims import Claims, claimed_groups, has_groups_elsewhere, verified_email
from accounts.errors import NotFound, Unauthenticated
from accounts.models import User
from accounts.providers import mapping_list, provider_get, user_for_claims


@dataclass
class Trial:
    has_verified_email: bool
    # The roles that each group gives. None if the provider named no groups.
    groups: dict[str, list[str]] | None
    has_too_many_groups: bool
    # The code and the detail of the error that would keep the person out.
    refusal: tuple[str, str] | None = None
    username: str = ""
    is_new: bool = False
    roles: list[str] = field(default_factory=list)


def sign_in_trial(*, actor: Actor, claims: Claims) -> Trial:
    provider = provider_get(actor=actor)
    if provider is None:
        raise NotFound("identity provider")
    named = claimed_groups(provider, claims)
    groups: dict[str, list[str]] = {group: [] for group in named or ()}
    for mapping in mapping_list(actor=actor):
        if mapping.group in groups:
            groups[mapping.group].append(mapping.role.name)
    trial = Trial(
        has_verified_email=bool(verified_email(provider, claims)),
        groups=None if named is None else groups,
        has_too_many_groups=has_groups_elsewhere(provider, claims),
    )
    with transaction.atomic():
        try:
            user = user_for_claims(provider, claims, sign_in=True)
            trial.username, trial.roles = user.username, list(actor_for_user(user).role_names)
        except Unauthenticated as error:
            trial.refusal = (error.code, error.detail)
        transaction.set_rollback(True)
    trial.is_new = not trial.refusal and not User.objects.filter(id=user.id).exists()
    return trial
