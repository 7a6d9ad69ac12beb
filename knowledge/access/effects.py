"""Who gains and who loses documents by a change: asked of the one definition of readable, before it and after it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from uuid import UUID

from django.db.models import Count, Min, QuerySet

from accounts.actor import Actor, actor_for_user
from accounts.models import Membership, Principal, User
from knowledge import models
from knowledge.models import GRANT_MODELS, Document

# The change holds its locks meanwhile, so the largest groups of each stand for the rest.
MAX_AUDIENCES = 100
MAX_KINDS_OF_DOCUMENT = 1000


@dataclass
class Effect:
    gained: dict[int, list[User]] = field(default_factory=lambda: defaultdict(list))
    """By the number of documents. Here and in `lost`, the actor is left out."""
    lost: dict[int, list[User]] = field(default_factory=lambda: defaultdict(list))
    own_loss: int = 0
    lowered: Counter[tuple[int, int]] = field(default_factory=Counter)
    """How many documents go from one label to a lower one."""
    is_partial: bool = False


class Readers:
    """Make one before the change, inside its transaction, and ask for the `effect` after it.

    The change must treat alike documents and alike users alike. Give in `named` the users whom it singles out.
    """

    def __init__(self, actor: Actor, documents: QuerySet[Document], named: Collection[UUID] = ()) -> None:
        self._actor = actor
        kinds = documents.order_by().values("access_set").annotate(first=Min("id"), count=Count("id"))
        counted = list(
            kinds.order_by("-count", "first").values_list("first", "count")[: MAX_KINDS_OF_DOCUMENT + 1]
        )
        self._counts = dict(counted[:MAX_KINDS_OF_DOCUMENT])
        self._samples = Document.objects.filter(id__in=list(self._counts))
        audiences = self._alike_users({actor.user_id, *named}) if counted else []
        self._audiences = audiences[:MAX_AUDIENCES]
        self._is_partial = len(audiences) > MAX_AUDIENCES or len(counted) > MAX_KINDS_OF_DOCUMENT
        self._labels, self._readable = self._labels_now(), self._readable_now()

    def _alike_users(self, named: set[UUID]) -> list[list[User]]:
        tenant, apart = self._actor.tenant_id, set(named)
        for kind in (models.Collection, Document):
            grants = GRANT_MODELS[kind][0].objects.filter(user__tenant=tenant)
            apart.update(grants.values_list("user", flat=True).distinct())
        if self._samples.exclude(rule=None).exists():
            apart.update(Principal.objects.filter(user__tenant=tenant).values_list("user", flat=True))
        roles = defaultdict(set)
        for user_id, role_id in Membership.objects.filter(user__tenant=tenant).values_list("user", "role"):
            roles[user_id].add(role_id)
        groups = defaultdict(list)
        for user in User.objects.filter(tenant=tenant, is_active=True).order_by("username"):
            groups[user.id if user.id in apart else frozenset(roles[user.id])].append(user)
        return sorted(groups.values(), key=lambda users: (users[0].id not in named, -len(users)))

    def _labels_now(self) -> dict[int, int]:
        return dict(self._samples.values_list("id", "sensitivity"))

    def _readable_now(self) -> list[set[int]]:
        return [
            set(self._samples.readable_by(actor_for_user(users[0])).values_list("id", flat=True))
            for users in self._audiences
        ]

    def _count(self, samples: Iterable[int]) -> int:
        return sum(self._counts[sample] for sample in samples)

    def effect(self) -> Effect:
        effect = Effect(is_partial=self._is_partial)
        for users, before, after in zip(self._audiences, self._readable, self._readable_now(), strict=True):
            gained, lost = self._count(after - before), self._count(before - after)
            if users[0].id == self._actor.user_id:
                effect.own_loss = lost
                continue
            if gained:
                effect.gained[gained] += users
            if lost:
                effect.lost[lost] += users
        for sample, label in self._labels_now().items():
            if label < self._labels[sample]:
                effect.lowered[self._labels[sample], label] += self._counts[sample]
        return effect
