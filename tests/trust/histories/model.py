"""The rules for versions and derived text, written again in plain Python. It imports nothing from the product.

Labels are numbers from 0 to 3. A grantee is ("role", name) or ("user", name).
"""

from dataclasses import dataclass, field

INTERNAL = 1


@dataclass(eq=False)
class Person:
    name: str
    # Each role, with its clearance.
    roles: dict[str, int]

    @property
    def clearance(self):
        return max([INTERNAL, *self.roles.values()])

    def is_among(self, grantees):
        return any(who in grantees for who in [("user", self.name), ("role", "everyone")]) or any(
            ("role", role) in grantees for role in self.roles
        )


@dataclass(eq=False)
class Shelf:
    grants: dict
    label: int = INTERNAL


@dataclass(eq=False)
class Text:
    """A version."""

    marker: str
    paper: "Paper"
    draft: bool = False
    dated: bool = False
    broken: bool = False
    built: bool = False
    has_served: bool = False
    retired: bool = False
    number: int = 1
    unarchives: bool = False
    # The label that its document is to take with it.
    brings: int | None = None
    # What it keeps, once newer text has come.
    kept_label: int = 0
    circles: list[set] = field(default_factory=list)

    @property
    def label(self):
        return self.paper.label if self is self.paper.serving else max(self.paper.label, self.kept_label)

    def readable_by(self, person):
        paper = self.paper
        if self is paper.serving:
            return paper.readable_by(person)
        if person.clearance < self.kept_label or not all(map(person.is_among, self.circles)):
            return False
        return paper.writable_by(person) or (self.has_served and not self.draft and paper.readable_by(person))

    def opens_for(self, person):
        return (
            self.built
            and self.readable_by(person)
            and (self is self.paper.serving or self.paper.writable_by(person))
        )


@dataclass(eq=False)
class Paper:
    """A document."""

    shelf: Shelf
    label: int
    grants: dict
    inherits: bool = True
    draft: bool = False
    archived: bool = False
    deleted: bool = False
    texts: list[Text] = field(default_factory=list)
    serving: Text | None = None
    pinned: Text | None = None

    def grantees(self, writers_only=False):
        held = [*self.grants.items(), *(self.shelf.grants.items() if self.inherits else ())]
        return {who for who, permission in held if permission != "read" or not writers_only}

    def _admits(self, person, writers_only):
        return (
            not self.deleted
            and person.clearance >= self.label
            and person.is_among(self.grantees(writers_only))
        )

    def writable_by(self, person):
        return self._admits(person, writers_only=True)

    def readable_by(self, person):
        current = self.serving or self.texts[0]
        return self._admits(person, self.draft) and all(map(person.is_among, current.circles))

    def found_by(self, person):
        return bool(self.serving) and self.readable_by(person) and not self.draft and not self.archived

    @property
    def waiting(self):
        return [text for text in self.texts if not text.has_served and not text.retired]

    @property
    def _has_newer_text(self):
        return len(self.texts) > 1 and self.texts[-1] is not self.serving

    def _close_newest(self):
        last = self.texts[-1]
        label = self.label if last.brings is None else last.brings
        if last is self.serving:
            last.draft, last.kept_label = self.draft, 0
        last.kept_label = max(last.kept_label, label)
        last.circles.append(self.grantees(writers_only=last.draft))

    def add(self, marker, *, draft=None, dated=False, broken=False):
        """Changes that come with the text are made after this."""
        last = self.texts[-1]
        self._close_newest()
        dated = dated or (last.dated and (last.draft or self.draft))
        text = Text(marker, self, last.draft if draft is None else draft, dated, broken)
        text.number, text.unarchives = last.number + 1, self.archived
        text.brings = None if last.brings is None else self.label
        self.texts.append(text)
        if draft and not self.serving and not self.draft:
            self.set_draft(True)

    def set_draft(self, draft):
        for text in self.waiting if draft else set(self.waiting) & {self.texts[-1]}:
            text.draft = draft
        if draft or not self._has_newer_text:
            self.draft = draft

    def set_label(self, label):
        if label < self.label and self._has_newer_text:
            self._bring_at_least(label)
            self.texts[-1].brings = label
            return
        self.label = label
        for text in self.waiting:
            text.brings = None

    def _bring_at_least(self, label):
        for text in self.waiting:
            text.brings = None if text.brings is None else max(text.brings, label)

    def follow_shelf(self):
        self._bring_at_least(self.shelf.label)
        self.label = max(self.label, self.shelf.label)

    def move(self, shelf):
        self.shelf = shelf
        self._bring_at_least(shelf.label)
        if self.label < shelf.label:
            self.set_label(shelf.label)

    def work(self):
        self._publish()
        for text in self.texts:
            text.built = not text.broken
        self._publish()

    def _keep_schedule(self, new):
        """What is scheduled moves up past a correction, which keeps the readers of the text that it corrects."""
        scheduled = [
            text for text in self.waiting if text.dated and not text.draft and text.number < new.number
        ]
        if not scheduled:
            return
        if new is not self.texts[-1]:
            self._close_newest()
        new.circles = list(self.serving.circles)
        for text in scheduled:
            text.number = self.texts[-1].number + 1
            self.texts.remove(text)
            self.texts.append(text)
        self.texts[-1].circles = []

    def _publish(self):
        due = [
            text for text in self.waiting if text.built and not text.dated and (self.draft or not text.draft)
        ]
        if not due:
            return
        new = due[-1]
        self._keep_schedule(new)
        self.archived = self.archived and not new.unarchives
        for old in self.texts[: self.texts.index(new)]:
            if not old.retired:
                old.draft = self.draft if old is self.serving else old.draft
                old.circles.append(self.grantees(writers_only=old.draft or old is not self.serving))
                old.retired, old.kept_label = True, max(old.kept_label, self.label)
        self.label = max(self.label if new.brings is None else new.brings, new.kept_label)
        self.serving, self.draft, new.has_served, new.brings = new, new.draft, True, None


@dataclass(eq=False)
class Derived:
    """A reply, a memory or a project's entry."""

    marker: str
    sources: frozenset
    # None where it is shared with the project that everyone is in.
    owner: Person | None
    label: int = 0

    def readable_by(self, person):
        is_theirs = (self.owner or person).name == person.name and self.label <= person.clearance
        return is_theirs and all(source.readable_by(person) for source in self.sources)
