"""What a question is about, which chooses its template, number of passages, floor and document types."""

from contextlib import suppress
from functools import lru_cache
from typing import Annotated, Literal

from django.db import transaction
from django.db.models import QuerySet
from pydantic import Field, StringConstraints

from accounts.actor import Actor
from accounts.audit import audit_change
from accounts.errors import NotFound
from accounts.inputs import Input, Name
from accounts.levels import Capability
from accounts.prepared import Parameter, prepared
from context.models import IntentRule
from context.prompts.names import check_editable
from context.prompts.templates import DEFAULT_TEMPLATE, template_resolve, template_try
from inference.embedder import Embedder, Vectors, cosines, embed_quickly
from inference.runtime import ModelUnavailable
from knowledge.index.analyzer import analyze
from memory.ranking import Query

GENERAL = "general"
_LIKE_AN_EXAMPLE = 0.55  # closeness
_SAME_AS_AN_EXAMPLE = 0.85

Phrase = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=300)]


class IntentInput(Input):
    keywords: list[Phrase] = Field([], max_length=200, description="Words or phrases, in any inflection.")
    examples: list[Phrase] = Field([], max_length=50, description="Questions of this kind.")
    template: Name = DEFAULT_TEMPLATE
    passages: int = Field(
        12, ge=0, le=50, description="For an 8k window. Larger windows get up to four times as many."
    )
    min_relevance: float | None = Field(None, ge=0, le=1, description="A hard floor. Without it, none.")
    types: list[Literal["document", "policy", "faq"]] | None = Field(
        None, min_length=1, description="Left out, all."
    )
    enabled: bool = True


class Intent(IntentInput):
    name: str
    built_in: bool = False


def _built_in(name: str, keywords: str, *examples: str) -> Intent:
    return Intent(
        name=name,
        built_in=True,
        template=name,
        keywords=keywords.split(", "),
        examples=[*examples],
    )


BUILT_IN_INTENTS = (
    Intent(name=GENERAL, built_in=True),
    _built_in(
        "hr",
        "annual leave, sick leave, parental leave, vacation, holiday, salary, payroll, benefits, onboarding, "
        "probation, resign, overtime, promotion, performance review, HR, "
        "年假, 请假, 病假, 产假, 工资, 薪酬, 入职, "
        "离职, 试用期, 加班, 考勤, 绩效, 社保",
        "How many days off do I get?",
        "Can I work from home?",
        "我的假期还剩几天？",
    ),
    _built_in(
        "finance",
        "expense, reimburse, reimbursement, invoice, budget, receipt, per diem, purchase order, "
        "tax, revenue, "
        "报销, 发票, 预算, 差旅, 付款, 采购, 财务",
        "How do I get my money back for a business trip?",
        "Who approves spending over the limit?",
        "出差住宿的标准是多少？",
    ),
    _built_in(
        "legal",
        "contract, NDA, liability, clause, compliance, GDPR, lawsuit, legal, trademark, patent, indemnity, "
        "合同, 保密协议, 条款, 合规, 法务, 诉讼, 违约, 知识产权",
        "Are we allowed to share customer data with a vendor?",
        "Who may sign an agreement?",
        "签约之前需要谁审核？",
    ),
    _built_in(
        "technical",
        "API, deploy, deployment, server, database, bug, VPN, outage, rollback, install, configure, on-call, "
        "部署, 接口, 服务器, 数据库, 故障, 回滚, 报错, 配置",
        "Why does the build fail?",
        "How do I restart the service?",
        "系统连不上怎么办？",
    ),
    _built_in(
        "customer_service",
        "refund, complaint, warranty, support ticket, shipping, return policy, "
        "退款, 退货, 投诉, 售后, 保修, 工单, 客服",
        "A customer's order has not arrived. What do I tell them?",
        "客户对产品不满意怎么处理？",
    ),
    _built_in(
        "pricing",
        "price, discount, quotation, subscription, list price, 价格, 报价, 折扣, 定价, 优惠, 多少钱",
        "How much does the enterprise plan cost?",
        "企业版怎么收费？",
    ),
)


@lru_cache(maxsize=4096)
def _terms(phrase: str) -> frozenset[str]:
    return frozenset(analyze(phrase))


@lru_cache(maxsize=512)
def _vectors(embedder: Embedder, examples: tuple[str, ...]) -> Vectors:
    return embed_quickly(embedder, [embedder.windows(example)[0] for example in examples])


@prepared()
def _stored() -> QuerySet[IntentRule]:
    return IntentRule.objects.filter(tenant=Parameter("tenant")).order_by("name")


def _intents(actor: Actor) -> dict[str, Intent]:
    rows = _stored().rows(tenant=actor.tenant_id)
    own = {row.name: Intent(name=row.name, **row.definition) for row in rows}
    return {intent.name: intent for intent in BUILT_IN_INTENTS} | own


def intent_named(actor: Actor, name: str) -> Intent:
    if intent := _intents(actor).get(name):
        return intent
    raise NotFound("intent")


def intent_of(actor: Actor, query: Query) -> Intent:
    """Keywords decide. Examples break ties, and speak where no keyword does. Own rules count double."""
    intents, terms = _intents(actor), set(analyze(query.text))

    def evidence(intent: Intent) -> float:
        hits = sum(1 for keyword in intent.keywords if _terms(keyword) and _terms(keyword) <= terms)
        likeness = 0.0
        if intent.examples and query.embedder and query.vector is not None:
            with suppress(ModelUnavailable):
                examples = _vectors(query.embedder, tuple(intent.examples))
                likeness = query.closeness(float(cosines(query.vector, examples).max()))
        if not hits and likeness < _LIKE_AN_EXAMPLE:
            return 0
        return (hits + likeness + (likeness >= _SAME_AS_AN_EXAMPLE)) * (1 if intent.built_in else 2)

    scored = [(evidence(intent), intent) for intent in intents.values() if intent.enabled]
    score, best = max(scored, key=lambda pair: pair[0], default=(0, intents[GENERAL]))
    return best if score > 0 else intents[GENERAL]


def intent_list(*, actor: Actor) -> list[Intent]:
    actor.require(Capability.ADMIN)
    return list(_intents(actor).values())


def intent_get(*, actor: Actor, name: str) -> Intent:
    actor.require(Capability.ADMIN)
    return intent_named(actor, name)


@transaction.atomic
def intent_save(*, actor: Actor, name: str, data: IntentInput) -> Intent:
    check_editable(actor, name)
    template_try(actor, template_resolve(actor, data.template).body)
    definition = data.model_dump()
    IntentRule.objects.update_or_create(
        tenant_id=actor.tenant_id, name=name, defaults={"definition": definition}
    )
    audit_change(actor=actor, action="intent.save", target=None, name=name)
    return Intent(name=name, **definition)


@transaction.atomic
def intent_delete(*, actor: Actor, name: str) -> None:
    """A built-in intent goes back to how it came. To switch one off, save it with `enabled` false."""
    intent_get(actor=actor, name=name)
    IntentRule.objects.filter(tenant=actor.tenant_id, name=name).delete()
    audit_change(actor=actor, action="intent.delete", target=None, name=name)
