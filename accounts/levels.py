"""The fixed vocabularies of access: sensitivity labels and capabilities."""

from enum import StrEnum
from typing import Literal, cast

from django.db import models

Label = Literal["public", "internal", "confidential", "restricted"]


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


class Capability(StrEnum):
    ADMIN = "admin"
    CURATE = "curate"
    AUDIT = "audit"
    UNMASK = "unmask"
