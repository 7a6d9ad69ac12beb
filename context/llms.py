"""The language models that a tenant's admins have registered."""

import json
from datetime import datetime
from typing import Annotated, Any
from urllib.parse import parse_qs, urlsplit
from uuid import UUID

from django.conf import settings
from pydantic import AfterValidator, BaseModel, Field, StringConstraints, field_validator

from accounts.actor import Actor
from accounts.administration import administering
from accounts.audit import audit_change, changed, facts_of
from accounts.encryption import encrypt
from accounts.errors import Conflict, Invalid, NotFound
from accounts.idempotency import record_created
from accounts.inputs import Input, Name
from accounts.levels import Capability, Label, Sensitivity, label_of
from accounts.models import Assistant, Llm
from accounts.outbound import check_host
from accounts.usage import Meter
from context.packing.budget import MAX_WINDOW, Tokens
from context.prompts.names import check_editable
from inference.chat import OWN_FIELDS, ChatUnavailable, TokenField
from memory.llm import OWN_ID, OWN_NAME, all_llms, model_of

MAX_LLMS = 100
_MAX_EXTRA_BODY = 10_000
_AUDITED = (
    "name",
    "url",
    "model",
    "max_sensitivity",
    "window",
    "prompt_price",
    "completion_price",
    "is_default",
)


def _address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError(
            "give the address that /chat/completions is under, such as https://llm.example.com/v1"
        )
    if parts.username is not None or parse_qs(parts.query).keys() - {"api-version"} or parts.fragment:
        raise ValueError(
            "it must hold no name or password, and no query but api-version. A secret goes in key or headers"
        )
    return parts._replace(path=parts.path.rstrip("/").removesuffix("/chat/completions")).geturl()


Address = Annotated[
    str, StringConstraints(strip_whitespace=True, max_length=2000, pattern=r"^\S*$"), AfterValidator(_address)
]
HeaderValue = Annotated[str, StringConstraints(strip_whitespace=True, max_length=8000, pattern=r"^[ -~]*$")]
HeaderName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]{1,100}$")]
Price = Annotated[float, Field(ge=0, le=1_000_000)]


class Prices(Input):
    """For a million tokens, in any one currency."""

    prompt: Price = 0
    completion: Price = 0


class Options(Input):
    """As the KNOWGATE_LLM_ settings of the same names."""

    extra_body: dict[str, Any] = Field({}, max_length=50)
    token_field: TokenField = "auto"
    thinking_tokens: Tokens | None = None
    starts_thinking: bool = False

    @field_validator("extra_body")
    @classmethod
    def _only_extras(cls, body: dict[str, Any]) -> dict[str, Any]:
        if own := sorted(body.keys() & OWN_FIELDS):
            raise ValueError(f"the server sets {', '.join(own)}")
        if len(json.dumps(body)) > _MAX_EXTRA_BODY:
            raise ValueError(f"it may hold at most {_MAX_EXTRA_BODY:,} characters")
        return body


class LlmChanges(Input):
    name: Name | None = None
    url: Address | None = None
    model: Name | None = None
    key: HeaderValue | None = Field(None, description="It is never shown again.")
    headers: dict[HeaderName, HeaderValue] | None = Field(None, max_length=20, description="Nor are these.")
    max_sensitivity: Label | None = Field(
        None, description="Nothing labelled higher is sent. At first `internal`."
    )
    window: int | None = Field(None, ge=1024, le=MAX_WINDOW, description="At first 8,192.")
    prices: Prices | None = None
    options: Options | None = None
    default: bool | None = Field(None, description="It also serves where no assistant names its models.")

    @field_validator("headers")
    @classmethod
    def _same_host(cls, headers: dict[str, str] | None) -> dict[str, str] | None:
        if {name.lower() for name in headers or ()} & {"host", "content-length", "transfer-encoding"}:
            raise ValueError("the server sets Host, Content-Length and Transfer-Encoding")
        return headers


class NewLlm(LlmChanges):
    name: Name
    url: Address
    model: Name


class LlmView(BaseModel):
    id: UUID
    name: str
    url: str | None = Field(
        description="Null for the installation's own model, which only the operator sets."
    )
    model: str
    has_key: bool
    max_sensitivity: Label
    window: int
    prices: Prices
    options: Options
    default: bool
    created_at: datetime | None


class LlmTest(BaseModel):
    ok: bool
    detail: str


def llm_view(llm: Llm) -> LlmView:
    return LlmView(
        id=llm.id,
        name=llm.name,
        url=llm.url or None,
        model=llm.model,
        has_key=bool(llm.key),
        max_sensitivity=label_of(llm.max_sensitivity),
        window=llm.window,
        prices=Prices(prompt=llm.prompt_price, completion=llm.completion_price),
        options=Options(**llm.options),
        default=llm.is_default,
        created_at=llm.created_at,
    )


def llm_list(*, actor: Actor) -> list[Llm]:
    actor.require(Capability.ADMIN)
    return all_llms(actor.tenant_id)


def llm_get(*, actor: Actor, llm_id: UUID) -> Llm:
    for llm in llm_list(actor=actor):
        if llm.id == llm_id:
            return llm
    raise NotFound("language model")


def _registered(actor: Actor, llm_id: UUID) -> Llm:
    llm = llm_get(actor=actor, llm_id=llm_id)
    if llm.id == OWN_ID:
        raise Conflict("The operator sets this model, in KNOWGATE_LLM_URL and the like.", code="built_in")
    return llm


def _check_address(actor: Actor, url: str | None) -> None:
    """Outside the transaction, since it looks the name up."""
    actor.require(Capability.ADMIN)
    if url:
        check_host(urlsplit(url).hostname or "")
        if url.lower().startswith("http:") and not settings.OUTBOUND_HOSTS:
            raise Invalid("url: use https. Plain http is only for hosts in KNOWGATE_OUTBOUND_HOSTS.")


def _columns(data: LlmChanges) -> dict[str, Any]:
    columns = {
        **data.model_dump(include={"name", "url", "model", "window"}),
        "key": data.key and encrypt(data.key),
        "headers": None
        if data.headers is None
        else encrypt(json.dumps(data.headers) if data.headers else ""),
        "max_sensitivity": data.max_sensitivity and Sensitivity.of(data.max_sensitivity),
        "prompt_price": data.prices and data.prices.prompt,
        "completion_price": data.prices and data.prices.completion,
        "options": data.options and data.options.model_dump(),
        "is_default": data.default,
    }
    return {column: value for column, value in columns.items() if value is not None}


def _save(actor: Actor, llm: Llm, data: LlmChanges) -> None:
    for column, value in _columns(data).items():
        setattr(llm, column, value)
    check_editable(actor, llm.name)
    others = Llm.objects.filter(tenant=actor.tenant_id).exclude(id=llm.id)
    if llm.name.casefold() in {OWN_NAME, *(other.name.casefold() for other in others)}:
        raise Conflict(f"A model called {llm.name!r} exists already.", code="name_taken")
    if len(others) >= MAX_LLMS:
        raise Conflict(f"A tenant may have at most {MAX_LLMS} models.", code="too_many")
    llm.save()


def llm_create(*, actor: Actor, data: NewLlm) -> Llm:
    _check_address(actor, data.url)
    with administering(actor):
        llm = Llm(tenant_id=actor.tenant_id, max_sensitivity=Sensitivity.INTERNAL, window=8192)
        _save(actor, llm, data)
        audit_change(actor=actor, action="llm.create", target=llm.id, **facts_of(llm, _AUDITED))
        record_created([llm.id])
    return llm


def llm_update(*, actor: Actor, llm_id: UUID, changes: LlmChanges) -> Llm:
    _check_address(actor, changes.url)
    with administering(actor):
        llm = _registered(actor, llm_id)
        is_moved = changes.url and urlsplit(changes.url)[:2] != urlsplit(llm.url)[:2]
        for secret in ("key", "headers") if is_moved else ():
            # Or an admin could have a secret that another has entered sent to their own server.
            if getattr(llm, secret) and getattr(changes, secret) is None:
                raise Invalid(f"{secret}: enter it again for the new address.")
        before = facts_of(llm, _AUDITED)
        _save(actor, llm, changes)
        audit_change(
            actor=actor,
            action="llm.update",
            target=llm.id,
            name=llm.name,
            fields=sorted(changes.model_fields_set),
            changes=changed(before, llm),
        )
    return llm


def llm_delete(*, actor: Actor, llm_id: UUID) -> None:
    with administering(actor):
        llm = _registered(actor, llm_id)
        for assistant in Assistant.objects.filter(tenant=actor.tenant_id):
            if str(llm.id) in (assistant.llm_ids or ()):
                raise Conflict(f"The assistant {assistant.name} uses this model.", code="in_use")
        audit_change(actor=actor, action="llm.delete", target=llm.id, **facts_of(llm, _AUDITED))
        llm.delete()


def llm_test(*, actor: Actor, llm_id: UUID) -> LlmTest:
    model = model_of(llm_get(actor=actor, llm_id=llm_id), Meter(actor))
    try:
        model.complete([{"role": "user", "content": "Say OK."}], max_tokens=500)
    except ChatUnavailable as error:
        return LlmTest(ok=False, detail=str(error))
    return LlmTest(ok=True, detail="The model answered.")
