"""Token budgets: shares by layer, caps by section, and named profiles of both."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Self

from django.db import transaction
from django.db.models import QuerySet
from pydantic import Field, field_validator, model_validator

from accounts.actor import Actor
from accounts.audit import audit_change
from accounts.errors import Conflict, Invalid, NotFound
from accounts.inputs import Input
from accounts.models import Assistant
from accounts.prepared import Parameter, prepared
from context.models import BudgetProfile, PromptTemplate
from context.prompts.checking import check_room
from context.prompts.names import check_editable
from context.sections import BUILT_IN, LAYERS, Layer
from inference.tokens import count_tokens

MAX_WINDOW = 2_000_000
DEFAULT_PROFILE = "default"
# In tokens.
_BUILT_IN_INSTRUCTIONS, _LEAST_PASSAGE = 50, 100
DEFAULT_SHARES: dict[Layer, float] = {"system": 0.15, "session": 0.60, "turn": 0.25}

Tokens = Annotated[int, Field(ge=0, le=MAX_WINDOW, strict=True)]
Window = Annotated[int, Field(ge=1, le=MAX_WINDOW, strict=True)]


class Split(Input):
    shares: dict[Layer, Annotated[float, Field(ge=0, le=100)]] = Field(
        {}, description="Fractions or percentages. Layers that are left out divide the rest."
    )
    caps: dict[str, Tokens] = Field({}, description="Tokens, by section or layer, and `output`.")

    @field_validator("shares")
    @classmethod
    def _whole(cls, shares: dict[Layer, float]) -> dict[Layer, float]:
        if not shares:
            return shares
        scale = 100 if max(shares.values()) > 1 else 1
        rest = 1 - sum(shares.values()) / scale
        others = {layer: share for layer, share in DEFAULT_SHARES.items() if layer not in shares}
        if rest < -0.011 or (not others and rest > 0.011):
            raise ValueError("the shares must add up to 1, or to 100")
        filled = {layer: max(rest, 0) * share / sum(others.values()) for layer, share in others.items()}
        whole = {layer: share / scale for layer, share in shares.items()} | filled
        return {layer: round(whole[layer] / sum(whole.values()), 6) for layer in LAYERS}

    @field_validator("caps")
    @classmethod
    def _known(cls, caps: dict[str, int]) -> dict[str, int]:
        names = [*LAYERS, *(section.name for section in BUILT_IN), "output"]
        if not caps.keys() <= set(names):
            raise ValueError(f"a cap must be one of {', '.join(names)}")
        return caps


class ProfileInput(Split):
    max_tokens: Window
    output_reserve: Tokens = 0

    @model_validator(mode="after")
    def _leaves_room(self) -> Self:
        if self.caps.get("output", self.output_reserve) >= self.max_tokens:
            raise ValueError("output_reserve must be less than max_tokens")
        return self

    @property
    def available(self) -> int:
        return self.max_tokens - self.caps.get("output", self.output_reserve)


class Profile(ProfileInput):
    name: str
    built_in: bool = False


BUILT_IN_PROFILES = {
    name: Profile(name=name, built_in=True, max_tokens=window, output_reserve=reserve, shares=DEFAULT_SHARES)
    for name, window, reserve in (
        (DEFAULT_PROFILE, 8192, 1024),
        ("4k", 4000, 500),
        ("8k", 8000, 1000),
        ("16k", 16_000, 2000),
        ("32k", 32_000, 4000),
        ("128k", 128_000, 8000),
        ("200k", 200_000, 16_000),
        ("1m", 1_000_000, 32_000),
    )
}


@dataclass(frozen=True)
class Budget:
    max_tokens: int
    output_reserve: int
    shares: Mapping[Layer, float]
    caps: Mapping[str, int]

    @property
    def available(self) -> int:
        return self.max_tokens - self.output_reserve

    def share(self, layer: Layer) -> int:
        return int(self.available * self.shares[layer])


def budget_resolve(
    actor: Actor, budget: str | Split | None, max_tokens: int | None, output_reserve: int | None
) -> Budget:
    """The request's own numbers win over the profile's."""
    profiles = {profile.name: profile for profile in profile_list(actor=actor)}
    name = budget if isinstance(budget, str) else DEFAULT_PROFILE
    if name not in profiles:
        raise Invalid(f"budget: no such profile. There are: {', '.join(profiles)}.", code="unknown_profile")
    profile = profiles[name]
    split = budget if isinstance(budget, Split) else Split()
    caps = profile.caps | split.caps
    if output_reserve is None:
        # A profile's reserve is sized for its own window, not for one that the caller names.
        output_reserve = caps.get("output", 0 if max_tokens else profile.output_reserve)
    max_tokens = max_tokens or profile.max_tokens
    if output_reserve >= max_tokens:
        raise Invalid(
            f"output_reserve ({output_reserve}) must be less than max_tokens ({max_tokens}).",
            code="budget_too_small",
        )
    return Budget(max_tokens, output_reserve, split.shares or profile.shares or DEFAULT_SHARES, caps)


def budget_of(assistant: Assistant) -> str | Split | None:
    return Split(**assistant.budget) if isinstance(assistant.budget, dict) else assistant.budget


@prepared()
def _stored() -> QuerySet[BudgetProfile]:
    return BudgetProfile.objects.filter(tenant=Parameter("tenant")).order_by("name")


def profile_list(*, actor: Actor) -> list[Profile]:
    own = {
        row.name: Profile(name=row.name, **row.definition) for row in _stored().rows(tenant=actor.tenant_id)
    }
    return list((BUILT_IN_PROFILES | own).values())


def profile_get(*, actor: Actor, name: str) -> Profile:
    for profile in profile_list(actor=actor):
        if profile.name == name:
            return profile
    raise NotFound("budget profile")


def _check_usable(actor: Actor, name: str, data: ProfileInput) -> None:
    default = PromptTemplate.objects.filter(tenant=actor.tenant_id, name="default").order_by("version").last()
    check_room(count_tokens(default.body) if default else _BUILT_IN_INSTRUCTIONS, data.available)
    for capped in ("turn", "knowledge"):
        cap = data.caps.get(capped, _LEAST_PASSAGE)
        # A profile that is asked for by name may be meant to retrieve nothing.
        if cap < _LEAST_PASSAGE and (cap or name == DEFAULT_PROFILE):
            raise Invalid(
                f"No passage fits in a cap of {cap} tokens. Give at least {_LEAST_PASSAGE}.",
                code="budget_too_small",
            )


@transaction.atomic
def profile_save(*, actor: Actor, name: str, data: ProfileInput) -> Profile:
    check_editable(actor, name)
    _check_usable(actor, name, data)
    definition: dict[str, Any] = data.model_dump() | {"shares": data.shares or DEFAULT_SHARES}
    BudgetProfile.objects.update_or_create(
        tenant_id=actor.tenant_id, name=name, defaults={"definition": definition}
    )
    audit_change(actor=actor, action="budget_profile.save", target=None, name=name, **definition)
    return Profile(name=name, **definition)


@transaction.atomic
def profile_delete(*, actor: Actor, name: str) -> None:
    """A built-in profile goes back to how it came."""
    check_editable(actor, name)
    profile_get(actor=actor, name=name)
    for assistant in Assistant.objects.filter(tenant=actor.tenant_id):
        if assistant.budget == name and name not in BUILT_IN_PROFILES:
            raise Conflict(f"The assistant {assistant.name} uses this profile.", code="in_use")
    BudgetProfile.objects.filter(tenant=actor.tenant_id, name=name).delete()
    audit_change(actor=actor, action="budget_profile.delete", target=None, name=name)
