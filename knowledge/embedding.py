"""A vector space's embedder, and what may be sent to it."""

from collections.abc import Collection, Mapping
from uuid import UUID

from django.conf import settings
from django.db.models import Case, F, Q, When
from django.db.models.functions import Coalesce, Greatest

from accounts.levels import Sensitivity
from inference.embedder import Embedder, get_embedder
from inference.remote_embedder import PREFIX, RemoteEmbedder
from knowledge.models import PassageVector, Version
from knowledge.sensitivity.masking import mask


def is_remote(space: str) -> bool:
    return space.startswith(PREFIX)


def ceiling_of(space: str) -> int:
    """A local model may see everything."""
    return (
        settings.EMBEDDING_SERVER.get("max_sensitivity", -1) if is_remote(space) else Sensitivity.RESTRICTED
    )


def sendable(space: str, question: str) -> str:
    """A person's own words have no label, and leave this machine masked."""
    return mask(question) if is_remote(space) else question


def embedder_of(space: str) -> Embedder:
    """A server can be given another model under the old name. Its vectors must not join the stored ones."""
    embedder = get_embedder(space)
    if isinstance(embedder, RemoteEmbedder) and embedder.width is None:
        for stored in PassageVector.objects.filter(space=space, windows__gt=0)[:1]:
            embedder.width = len(stored.data) // stored.windows
    return embedder


def check_model(space: str) -> None:
    """Raises `ModelUnavailable` for a mistyped name."""
    embedder = embedder_of(space)
    if is_remote(space):
        embedder.embed(["probe"])


def label_of_version(path: str = "") -> Case:
    """Of the version at the end of the lookup. One that does not serve yet has the highest that it may get."""
    document, own = F(f"{path}document__sensitivity"), F(f"{path}sensitivity")
    return Case(
        When(Q(**{f"{path}id": F(f"{path}document__serving_version")}), then=document),
        default=Greatest(document, own, Coalesce(F(f"{path}label"), own)),
    )


def versions_within(space: str, versions: Collection[UUID], unsaved_labels: Mapping[UUID, int]) -> set[UUID]:
    """Those whose text the embedder may get, as their labels stand now."""
    if (ceiling := ceiling_of(space)) == Sensitivity.RESTRICTED:
        return set(versions)
    rows = Version.objects.filter(id__in=versions).alias(level=label_of_version()).filter(level__lte=ceiling)
    return {id_ for id_ in rows.values_list("id", flat=True) if unsaved_labels.get(id_, 0) <= ceiling}
