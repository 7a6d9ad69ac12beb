"""Rules that raise a document's sensitivity for what it says. They never lower it."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import Annotated, Any, Literal, Self
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from pydantic import AfterValidator, BaseModel, Field, model_validator

from accounts.actor import Actor
from accounts.audit import audit_change, audit_read, audit_system_change
from accounts.errors import Conflict, NotFound
from accounts.inputs import Input, Name
from accounts.levels import Capability, Sensitivity, label_of
from jobs.queue import enqueue
from knowledge.access.checks import changing_knowledge
from knowledge.access.sets import document_save
from knowledge.documents.publishing import version_title
from knowledge.models import Document, KnowledgeBase, LabelRule, Version, VersionText
from knowledge.sensitivity.masking import apply_masks, find_sensitive, mask

APPLY_RULE_JOB = "knowledge.apply_rule"
MAX_RULES = 200
_VERSIONS_PER_JOB = 200
_MAX_MARKING_LINE = 60
_PREVIEWED_DOCUMENTS, _PREVIEWED_CHARACTERS = 5000, 30_000_000
# Chinese has no word boundaries, and 手机密码 (a phone's password) is not marked 机密.
_WORDS_THAT_TAKE_THE_LAST_CHARACTER = {"密": "码碼钥鑰"}
_NOT_NEGATED = r"(?<!non-)(?<!non )(?<!非)"


def _has_a_word(marking: str) -> str:
    if not any(map(str.isalnum, marking)):
        raise ValueError("must hold a letter or a digit")
    return marking


class NewRule(Input):
    marking: Annotated[Name, AfterValidator(_has_a_word)] | None = Field(
        None, description="Such as Confidential."
    )
    own_line: bool = Field(False, description="The marking counts only in a short line that is no sentence.")
    detected: Literal["CREDENTIAL", "ID_NUMBER", "BANK_CARD", "IBAN", "PHONE", "EMAIL"] | None = None
    sensitivity: Literal["internal", "confidential", "restricted"]

    @model_validator(mode="after")
    def _one_condition(self) -> Self:
        if (self.marking is None) == (self.detected is None):
            raise ValueError("give either marking or detected")
        return self


class Caught(BaseModel):
    id: UUID
    title: str


class RulePreview(BaseModel):
    caught: list[Caught] = Field(description="The documents whose label it would raise.")
    examined: int
    not_examined: int = Field(
        description="With a lower label, and not readable to the caller, or past the limit."
    )


def rule_list(*, actor: Actor) -> QuerySet[LabelRule]:
    actor.require(Capability.ADMIN)
    return LabelRule.objects.filter(tenant=actor.tenant_id)


def rule_get(*, actor: Actor, rule_id: UUID) -> LabelRule:
    rule = rule_list(actor=actor).filter(id=rule_id).first()
    if rule is None:
        raise NotFound("labelling rule")
    return rule


def _rule_from(actor: Actor, data: NewRule) -> LabelRule:
    return LabelRule(
        tenant_id=actor.tenant_id,
        marking=data.marking or "",
        own_line=data.own_line,
        detected=data.detected or "",
        sensitivity=Sensitivity.of(data.sensitivity),
    )


def rule_preview(*, actor: Actor, data: NewRule) -> RulePreview:
    """Only in what the admin may read, or a preview would tell which words other documents hold."""
    actor.require(Capability.ADMIN)
    rule = _rule_from(actor, data)
    below = Document.objects.listable_by(actor).filter(sensitivity__lt=rule.sensitivity)
    newest = below.readable_by(actor).filter(serving_version__isnull=False).order_by("-id")
    versions = Version.objects.filter(id__in=newest.values("serving_version")[:_PREVIEWED_DOCUMENTS])
    caught, examined, characters = [], 0, 0
    for version in (
        versions.select_related("document", "content").order_by("-document").iterator(chunk_size=20)
    ):
        evidence = Evidence.of(version)
        if rule.marking and not actor.can(Capability.UNMASK):
            evidence.mask()
        if evidence.level([rule]):
            caught.append(Caught(id=version.document.uuid, title=version.document.masked_title))
        examined, characters = examined + 1, characters + len(version.content.text)
        if characters > _PREVIEWED_CHARACTERS:
            break
    audit_read(actor=actor, action="label_rule.preview", documents=[], caught=len(caught))
    return RulePreview(caught=caught, examined=examined, not_examined=below.count() - examined)


def rule_create(*, actor: Actor, data: NewRule) -> LabelRule:
    """It holds for new versions at once, and a job applies it to those that exist."""
    with changing_knowledge(actor):
        if rule_list(actor=actor).count() >= MAX_RULES:
            raise Conflict(f"A tenant can have at most {MAX_RULES} labelling rules.", code="too_many_rules")
        rule = _rule_from(actor, data)
        rule.save(force_insert=True)
        audit_change(actor=actor, action="label_rule.create", target=rule.id, sensitivity=data.sensitivity)
        enqueue(APPLY_RULE_JOB, {"rule": str(rule.id), "after": None}, priority=1)
    return rule


def rule_delete(*, actor: Actor, rule_id: UUID) -> None:
    """The labels that it raised stay."""
    with changing_knowledge(actor):
        rule_get(actor=actor, rule_id=rule_id).delete()
        audit_change(actor=actor, action="label_rule.delete", target=rule_id)


class Evidence:
    """What the rules look at: a text, and names such as its title, its file's name and its metadata."""

    def __init__(self, names: Iterable[object], content: VersionText | None = None) -> None:
        self._names = "\n".join(map(str, names))
        self._text, self._findings = (content.text, content.findings or []) if content else ("", [])

    @classmethod
    def of(cls, version: Version, title: str = "", content: VersionText | None = None) -> Self:
        """A version that is being built brings the title and the text that are not stored yet."""
        document = version.document
        metadata = document.metadata if version.id == document.serving_version_id else version.metadata
        title = title or version_title(document, version)
        # A file that could not be read has only its names.
        return cls(
            [title, version.filename, *metadata.values()], content or getattr(version, "content", None)
        )

    def mask(self) -> None:
        """So that a marking cannot be used to guess at a masked value."""
        self._names, self._text = (
            mask(self._names, True),
            apply_masks(self._text, self._findings, contacts=True),
        )

    def level(self, rules: Iterable[LabelRule]) -> int:
        return max((rule.sensitivity for rule in rules if self._meets(rule)), default=Sensitivity.PUBLIC)

    def _meets(self, rule: LabelRule) -> bool:
        if rule.detected:
            return rule.detected in self._kinds
        return bool(_pattern(rule.marking).search(self._short_lines if rule.own_line else self._folded))

    @cached_property
    def _kinds(self) -> set[str]:
        return {kind for *_, kind in [*self._findings, *find_sensitive(self._names)]}

    @cached_property
    def _folded(self) -> str:
        return _fold(f"{self._names}\n\n{self._text}")

    @cached_property
    def _short_lines(self) -> str:
        lines = (line.strip() for line in self._folded.split("\n"))
        return "\n\n".join(
            line for line in lines if len(line) <= _MAX_MARKING_LINE and line[-1:] not in ".。"
        )


def _fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().replace("*", "")


@lru_cache(maxsize=1024)
def _pattern(marking: str) -> re.Pattern[str]:
    """The marking as a whole word, also letter-spaced as on a stamp, or broken over a line."""
    words = _fold(marking).split()
    body = r"[\s_-]{0,4}".join(" {0,4}".join(map(re.escape, word)) for word in words)
    first, last = words[0][0], words[-1][-1]
    before = "(?<![a-z0-9])" if first.isascii() else ""
    continues = "a-z0-9" if last.isascii() else _WORDS_THAT_TAKE_THE_LAST_CHARACTER.get(last)
    return re.compile(f"{_NOT_NEGATED}{before}{body}" + (f"(?![{continues}])" if continues else ""))


def label_required_for(document: Document) -> int:
    """The lowest label that the rules allow for the text that serves."""
    version = document.serving_version
    return Evidence.of(version).level(LabelRule.objects.filter(tenant=document.tenant_id)) if version else 0


def label_for_names(document: Document, title: str, metadata: dict[str, Any]) -> None:
    """For a title or metadata that changes without new text. The caller saves the document."""
    rules = LabelRule.objects.filter(tenant=document.tenant_id)
    raise_label(document, Evidence([title, *metadata.values()]).level(rules))


def version_label(version: Version, level: int) -> None:
    """Call under the knowledge base's lock. A waiting version raises its document once it serves."""
    if level == Sensitivity.PUBLIC:
        return
    Version.objects.filter(id=version.id, sensitivity__lt=level).update(sensitivity=level)
    document = Document.objects.get(id=version.document_id)
    if document.serving_version_id in (None, version.id) and raise_label(document, level):
        document_save(document)


def raise_label(document: Document, level: int) -> bool:
    """True if the document changed, and has to be saved."""
    if level <= document.sensitivity:
        return False
    document.sensitivity = level
    audit_system_change(
        tenant_id=document.tenant_id,
        action="document.label",
        target=document.uuid,
        sensitivity=label_of(level),
    )
    return True


def rule_apply(rule_id: str, after: str | None) -> None:
    """Applies a new rule to some of the versions that exist, and queues the rest."""
    rule = LabelRule.objects.filter(id=rule_id).first()
    if rule is None:
        return
    versions = Version.objects.filter(document__tenant=rule.tenant_id).order_by("id")
    ids = list(
        (versions.filter(id__gt=after) if after else versions).values_list("id", flat=True)[
            :_VERSIONS_PER_JOB
        ]
    )
    # One at a time, as a single text may be tens of megabytes.
    each = Version.objects.filter(id__in=ids).select_related("document", "content").iterator(chunk_size=1)
    matching = [version.id for version in each if Evidence.of(version).level([rule])]
    with transaction.atomic():
        KnowledgeBase.lock(rule.tenant_id)
        for version in Version.objects.filter(id__in=matching):
            version_label(version, rule.sensitivity)
        if len(ids) == _VERSIONS_PER_JOB:
            enqueue(APPLY_RULE_JOB, {"rule": rule_id, "after": str(ids[-1])}, priority=1)
