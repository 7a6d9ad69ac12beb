"""The fixed vocabularies of access: sensitivity labels, capabilities and keys' scopes."""

from enum import StrEnum
from typing import Literal, cast

from django.db import models

Label = Literal["public", "internal", "confidential", "restricted"]
ScopeName = Literal["ask", "write", "manage"]


class Sensitivity(models.IntegerChoices):
    PUBLIC = 0, "public"
    INTERNAL = 1, "internal"
    CONFIDENTIAL = 2, "confidential"
    RESTRICTED = 3, "restricted"

    @classmethod
    def of(cls, label: str) -> "Sensitivity":
        return cls[label.upper()]


def label_of(level: int) -> Label:
    return cast(Label, Sensitivity(level).label)


class KeyScope(models.IntegerChoices):
    """What a key may be used for. Each includes those before it."""

    ASK = 0, "ask"
    WRITE = 1, "write"
    MANAGE = 2, "manage"

    @classmethod
    def of(cls, name: str) -> "KeyScope":
        return cls[name.upper()]


def scope_names(level: int) -> list[ScopeName]:
    return [cast(ScopeName, scope.label) for scope in KeyScope if scope <= level]


class Capability(StrEnum):
    ADMIN = "admin"
    CURATE = "curate"
    AUDIT = "audit"
    UNMASK = "unmask"
