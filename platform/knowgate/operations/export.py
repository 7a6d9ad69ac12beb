"""A copy of what is held about one person."""

from dataclasses import replace
from typing import Any
from uuid import UUID

from django.db.models import Q
from django.utils import timezone

from accounts.actor import Actor, actor_for_user
from accounts.audit import CITED, audit_change, audit_system_change
from accounts.errors import Forbidden
from accounts.levels import Capability, Sensitivity
from accounts.models import ApiKey, ChangeEvent, ProviderIdentity, ProvisionedUser, QueryText, ReadEvent, User
from accounts.users import user_get
from knowgate.insights.models import CuratedQuestion, Feedback
from knowledge.models import Document, Project, ProjectEntry
from memory.derived.sources import Source
from memory.erasure import person_export
from memory.models import Memory
from memory.provenance import entries_without, hidden_entry_sources

_PROFILE = ("id", "username", "email", "display_name", "kind", "is_active", "created_at", "last_login")


def person_data(*, actor: Actor) -> dict[str, Any]:
    """The caller's own. It has every query of theirs, through whichever agent, so no agent may ask for it."""
    if not actor.may_make_keys or actor.agent_id:
        raise Forbidden("An export needs the person's own key, without limits.")
    audit_change(actor=actor, action="user.export", target=actor.user_id)
    return _gather(actor)


def person_data_as_operator(user: User) -> dict[str, Any]:
    """Someone who has left gets their own words, and nothing that was made from a document."""
    audit_system_change(tenant_id=user.tenant_id, action="user.export", target=user.id)
    actor = actor_for_user(user)
    if not user.is_active:
        actor = replace(actor, is_active=True, clearance=Sensitivity.RESTRICTED, collection_ids=frozenset())
    return _gather(actor)


def person_data_for_admin(*, actor: Actor, user_id: UUID) -> dict[str, Any]:
    """The person's own words. Nothing that was made from a source: the admin may have no right to that."""
    actor.require(Capability.ADMIN)
    user = user_get(actor=actor, user_id=user_id)
    audit_change(actor=actor, action="user.export", target=user.id)
    person = replace(
        actor_for_user(user), is_active=True, clearance=actor.clearance, collection_ids=frozenset()
    )
    data = _gather(replace(person, capabilities=actor.capabilities & {Capability.UNMASK}))
    projects = Project.objects.readable_by(actor)
    own = Memory.objects.filter(Q(project=None) | Q(project__in=projects), owner=user, sources=None)
    entries = ProjectEntry.objects.filter(author=user, project__in=projects, sources=None)
    kept = {*own.values_list("id", flat=True), *entries.values_list("id", flat=True)}
    for kind in ("memories", "project_entries"):
        data[kind] = [row for row in data[kind] if row["id"] in kept]
    data["threads"] = [
        {
            "id": thread["id"],
            "created_at": thread["created_at"],
            "messages": [message for message in thread["messages"] if message["role"] == "user"],
        }
        for thread in data["threads"]
    ]
    return data


def _gather(actor: Actor) -> dict[str, Any]:
    user = actor.user_id
    keys = ApiKey.objects.filter(user=user).order_by("created_at")
    documents = Document.objects.readable_by(actor).filter(owner=user).order_by("id")
    theirs = ProjectEntry.objects.filter(author=user).values_list("project", flat=True).distinct()
    hidden = frozenset[Source]().union(*(hidden_entry_sources(actor, project) for project in theirs))
    entries = entries_without(actor, hidden).filter(author=user).order_by("created_at")
    feedback = Feedback.objects.filter(user=user).order_by("created_at")
    return {
        "exported_at": timezone.now(),
        "profile": {**User.objects.values(*_PROFILE).get(id=user), "roles": actor.role_names},
        "sign_ins": list(ProviderIdentity.objects.filter(user=user).values("subject")),
        "directory": list(ProvisionedUser.objects.filter(user=user).values("external_id", "attributes")),
        "keys": list(keys.values("id", "name", "prefix", "created_at", "expires_at", "revoked_at")),
        "documents": [
            {"id": id_, "title": title} for id_, title in documents.values_list("uuid", "masked_title")
        ],
        "project_entries": [
            {"id": id_, "project": project, "text": text, "created_at": at}
            for id_, project, text, at in entries.values_list("id", "project", "masked_text", "created_at")
        ],
        **person_export(actor=actor),
        "feedback": list(feedback.values("id", "question", "comment", "created_at")),
        "test_questions": list(CuratedQuestion.objects.filter(asker_id=user).values("question", "asked_at")),
        "activity": _activity(actor),
    }


def _activity(actor: Actor) -> list[dict[str, Any]]:
    """Without the ids of what was served, some of which the person may no longer know of."""
    theirs = {"tenant_id": actor.tenant_id, "user_id": actor.user_id}
    queries = dict(QueryText.objects.filter(**theirs).values_list("event_id", "text"))
    # A row that came via someone, but through no delegating key, is a preview in an admin's words.
    delegating = set(
        ApiKey.objects.filter(user__tenant=actor.tenant_id, delegate=True).values_list("id", flat=True)
    )
    events = [
        {"at": at, "action": action, "query": queries.get(id_) if not via or key in delegating else None}
        for log in (ChangeEvent, ReadEvent)
        for id_, at, action, via, key in log.objects.filter(**theirs)
        .exclude(action=CITED)
        .values_list("id", "at", "action", "via_id", "key_id")
    ]
    return sorted(events, key=lambda event: event["at"])
