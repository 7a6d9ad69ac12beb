"""The side bar. Each route names the entry that it belongs to."""

from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext_lazy as _

from accounts.actor import Actor
from accounts.levels import Capability


@dataclass(frozen=True)
class Entry:
    route: str
    label: Any
    icon: str
    needs: Capability | None = Capability.ADMIN


_GROUPS: list[tuple[Any, list[Entry]]] = [
    (
        "",
        [
            Entry("search", _("Search"), "search", None),
            Entry("threads", _("Conversations"), "chat", None),
            Entry("memories", _("Memories"), "bookmark", None),
        ],
    ),
    (
        _("Knowledge"),
        [
            Entry("documents", _("Documents"), "page", None),
            Entry("collections", _("Collections"), "folder", None),
            Entry("projects", _("Projects"), "flag", None),
            Entry("attention", _("Needs attention"), "bell", Capability.CURATE),
            Entry("questions", _("Questions"), "question", Capability.CURATE),
            Entry("sources", _("Sources"), "sync"),
        ],
    ),
    (
        _("Insight"),
        [
            Entry("dashboard", _("Dashboard"), "chart"),
            Entry("access", _("Access explorer"), "shield"),
            Entry("playground", _("Playground"), "flask"),
            Entry("audit", _("Audit log"), "list", Capability.AUDIT),
        ],
    ),
    (
        _("Settings"),
        [
            Entry("users", _("Users and roles"), "people"),
            Entry("assistants", _("Assistants"), "chat"),
            Entry("templates", _("Prompts and rules"), "sliders"),
        ],
    ),
]

# The pages that share an entry, as tabs.
TABS: dict[str, list[tuple[str, Any]]] = {
    "questions": [("questions", _("To fix")), ("test_questions", _("Test set"))],
    "sources": [("sources", _("Sources")), ("connections", _("Connections"))],
    "dashboard": [
        ("dashboard", _("Overview")),
        ("usage", _("Usage")),
        ("test_runs", _("Test runs")),
        ("feedback_list", _("Feedback")),
    ],
    "users": [
        ("users", _("Users")),
        ("roles", _("Roles")),
        ("all_keys", _("API keys")),
        ("provider", _("Single sign-on")),
        ("retention", _("Retention")),
    ],
    "assistants": [("assistants", _("Assistants")), ("llms", _("Models"))],
    "templates": [
        ("templates", _("Templates")),
        ("intents", _("Intents")),
        ("budgets", _("Budget profiles")),
        ("rules", _("Labelling rules")),
        ("search_settings", _("Search settings")),
        ("file_settings", _("File settings")),
    ],
    "account": [("account", _("Profile")), ("keys", _("API keys"))],
}


def groups_for(actor: Actor) -> list[tuple[Any, list[Entry]]]:
    groups = [(name, [e for e in entries if not e.needs or actor.can(e.needs)]) for name, entries in _GROUPS]
    return [(name, entries) for name, entries in groups if entries]
