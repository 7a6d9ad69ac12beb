"""The services' codes, as words that can be translated."""

from collections.abc import Iterable
from typing import Any

from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

TERMS: dict[str, Any] = {
    # Labels, permissions and capabilities
    "public": _("Public"),
    "internal": _("Internal"),
    "confidential": _("Confidential"),
    "restricted": _("Restricted"),
    "read": _("Read"),
    "write": _("Write"),
    "manage": _("Manage"),
    "admin": _("Administer"),
    "curate": _("Curate"),
    "audit": _("Audit"),
    "unmask": _("Unmask"),
    # Why a key was refused
    "revoked": _("Revoked"),
    "rotated": _("Rotated"),
    "ended": _("Ended"),
    # Confidence
    "high": _("High"),
    "low": _("Low"),
    "none": _("None"),
    # Kinds of things
    "document": _("Document"),
    "policy": _("Policy"),
    "faq": _("FAQ"),
    "collection": _("Collection"),
    "project": _("Project"),
    "person": _("Person"),
    "agent": _("Agent"),
    "progress": _("Progress"),
    "decision": _("Decision"),
    "fact": _("Fact"),
    "preference": _("Preference"),
    "pointer": _("Pointer"),
    "synonyms": _("Synonyms"),
    # States of documents and synced files
    "queued": _("Queued"),
    "processing": _("Processing"),
    "ready": _("Ready"),
    "failed": _("Failed"),
    "draft": _("Draft"),
    "archived": _("Archived"),
    "superseded": _("Superseded"),
    "not_ready": _("Not indexed yet"),
    "not_yet_valid": _("Not valid yet"),
    "expired": _("Expired"),
    "review_due": _("Due for review"),
    "pin_outdated": _("Pinned at an earlier version"),
    "deleted": _("Deleted"),
    "new": pgettext_lazy("files", "New"),
    "changed": _("Changed"),
    "moved": _("Moved"),
    "removed": _("Removed"),
    "restored": _("Restored"),
    "access": _("Access"),
    "retried": _("Tried again"),
    "unchanged": _("Unchanged"),
    "skipped": _("Skipped"),
    "held": _("Waits for an admin"),
    "denied": _("Denied"),
    "closed": _("Closed"),
    # The stages of a sync
    "groups": _("Reading the groups"),
    "listing": _("Listing files and permissions"),
    "content": _("Taking in files"),
    # Gates of a source's rule
    "share": _("File share"),
    "file": _("File"),
    "item": _("Item"),
    "site": _("Site"),
    "space": _("Space"),
    "page": _("Page"),
    "ancestor": _("Page above"),
    # Masked values
    "ID_NUMBER": _("ID number"),
    "BANK_CARD": _("Bank card"),
    "IBAN": _("IBAN"),
    "CREDENTIAL": _("Credential"),
    "PHONE": _("Phone number"),
    "EMAIL": _("Email address"),
    # Retrieval and the graph
    "bm25": _("Keywords"),
    "dense": _("Meaning"),
    "graph": _("Graph"),
    "mention": _("Mention"),
    "link": _("Link"),
    "curated": _("Curated"),
    # Layers and sections of a context, and why something was left out
    "system": _("System"),
    "session": _("Session"),
    "turn": _("Turn"),
    "instructions": _("Instructions"),
    "skills": _("Skills"),
    "tools": _("Tools"),
    "pinned_policies": _("Pinned policies"),
    "summary": _("Summary"),
    "history": _("History"),
    "recalled": _("Recalled turns"),
    "memories": _("Memories"),
    "policies": _("Policies"),
    "knowledge": _("Knowledge"),
    "question": _("Question"),
    "tool_results": _("Tool results"),
    "output": _("Output"),
    "budget": _("Over the budget"),
    "cap": _("Over its cap"),
    "shortened": _("Shortened"),
    "duplicate": _("Duplicate"),
    "below_floor": _("Not relevant enough"),
    "above_ceiling": _("Too sensitive for the model"),
}

OBSTACLES = {
    "inactive": _("The account is deactivated."),
    "no_grant": _("No grant names them or a role of theirs."),
    "not_inherited": _("They have a grant on the collection, but the document does not inherit it."),
    "clearance": _("Their clearance is below the document's label."),
    "draft": _("It is a draft, which only writers see."),
    "granted_later": _("Their grant came after newer text, and holds once that is in use."),
    "closed": _("Its sync has closed it to everybody. The source's page says why."),
    "unconfirmed": _("Its source has not confirmed its permissions or their groups in time."),
    "no_account": _("They are not linked to an enabled account at its source."),
    "source_refuses": _("Its source's own permissions do not let them in."),
}

CONCERNS = {
    "failed_sync": _("Syncs that failed"),
    "failed_connection": _("Connections that failed"),
    "failed_upload": _("Files that could not be read"),
    "outdated_pin": _("Policies that have changed since they were pinned"),
    "review_due": _("Documents due for review"),
    "key_expiring": _("API keys that expire within two weeks"),
    "failed_mail": _("Password links that could not be mailed"),
}

LABELS = ("public", "internal", "confidential", "restricted")
UNFINISHED = ("queued", "processing")
TYPES = ("document", "policy", "faq")


def choices(codes: Iterable[str], blank: Any = None) -> list[tuple[str, Any]]:
    return ([] if blank is None else [("", blank)]) + [(str(code), TERMS[code]) for code in codes]
