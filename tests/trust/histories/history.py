"""One random history: each step is made in the product and in the model."""

import re
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import count

from django.core.files.base import ContentFile
from django.utils import timezone

from accounts.users import UserChanges, user_update
from context.answers.answering import answer_create
from context.pipeline import context_build
from context.request import ContextRequest
from jobs.models import Job
from knowledge.access.checks import access_collection
from knowledge.access.grants import Grant, grants_replace
from knowledge.collections import CollectionChanges, NewCollection, collection_create, collection_update
from knowledge.documents.inputs import DocumentChanges, NewText
from knowledge.documents.revising import COMPACT_JOB, document_add_version, document_delete, document_update
from knowledge.documents.upload import documents_add_text
from knowledge.documents.versions import START_JOB
from knowledge.models import ProjectEntry, Version
from knowledge.sync.report import SyncOptions
from knowledge.sync.running import run_sync
from knowledge.sync.sources import NewSource, source_for_operator
from memory.longterm.entries import NewEntry, entry_create
from memory.longterm.memories import MemoryInput, memory_create, memory_delete
from memory.models import Memory, Thread
from memory.threads.transcripts import MessagesInput, ThreadInput, messages_append, thread_create
from tests.access.model import LABELS, as_api_grants
from tests.ingest.share import ACCESS, write
from tests.trust.histories.model import INTERNAL, Derived, Paper, Person, Shelf, Text
from tests.world import grant

MARKER = re.compile(r"Mk\d{4,}x")
BROKEN = "This cannot be read."
CLEARANCES = {"r0": 2, "r1": 3}
FIRST_ROLES = {"ana": "r0", "ben": "r1"}
GRANTEES = [
    *(("role", name) for name in [*CLEARANCES, "everyone"]),
    *(("user", name) for name in FIRST_ROLES),
]
# How often each is drawn.
STEPS = {
    **{"upload": 2, "add_version": 7, "schedule": 2, "reach_the_date": 1, "publish": 2, "relabel": 4},
    **{"grant": 3, "revoke": 4, "move": 2, "label_collection": 2, "sync": 2, "pin": 2, "archive": 0.5},
    **{"ask": 3, "converse": 3, "remember": 4, "forget": 2, "demote": 2, "delete": 0.3, "work": 8},
}
# Most faults need several steps in a row, which independent draws seldom give.
FOLLOW_UPS = {
    "begin": ["add_version", "add_version", "add_version", "schedule", "pin", "upload"],
    **{"upload": ["work"], "work": ["ask", "converse", "relabel", "remember", "pin"], "pin": ["add_version"]},
    **{"add_version": ["work", "work", "publish", "grant"], "schedule": ["publish", "reach_the_date"]},
    **{"ask": ["revoke", "relabel"], "converse": ["forget", "revoke"], "remember": ["converse"]},
}
_numbers = count(1000)


def markers(output):
    return set(MARKER.findall(str(output)))


def _marker():
    return f"Mk{next(_numbers)}x"


class Company:
    """What histories share, so that each is quick to start."""

    def __init__(self, world):
        self.world, self.admin = world, world.admin.actor
        for role, clearance in CLEARANCES.items():
            world.role(role, LABELS[clearance])
        self.apis = {name: world.user(name, role) for name, role in FIRST_ROLES.items()}
        self.actors = {name: api.actor for name, api in self.apis.items()}
        self.project = world.admin.post("/projects", name="P", grants=[grant("write", role="everyone")])["id"]

    def give_roles(self, name, roles):
        user_update(
            actor=self.admin, user_id=self.actors[name].user_id, changes=UserChanges(roles=sorted(roles))
        )
        self.actors[name] = self.apis[name].actor


@dataclass
class Talk:
    thread: object
    # All that it has been served, and what of that a caller's next reply depends on.
    seen: set = field(default_factory=set)
    held: set = field(default_factory=set)
    replies: list = field(default_factory=list)


class History:
    def __init__(self, company, random, folder):
        self.company, self.admin, self.random, self.folder = company, company.admin, random, folder
        self.people = [Person(name, {role: CLEARANCES[role]}) for name, role in FIRST_ROLES.items()]
        common = {("role", "everyone"): random.choice(["read", "write", "write"]), ("role", "r1"): "write"}
        self.shelves = [Shelf(common), Shelf(self._grants(), random.choice([1, 3]))]
        self.ids = {shelf: self._collection(shelf) for shelf in self.shelves}
        self.talks = {p: Talk(thread_create(actor=self.actor(p), data=ThreadInput()).id) for p in self.people}
        self.papers, self.memories, self.entries = [], [], []
        self.by_marker, self.noted, self.synced, self.source = {}, set(), None, None
        self.log, self.touched, self.last = [], None, "begin"

    def _collection(self, shelf):
        grants, label = as_api_grants(shelf.grants), LABELS[shelf.label]
        data = NewCollection(name=f"C{next(_numbers)}", grants=grants, sensitivity=label)
        return collection_create(actor=self.admin, data=data).id

    def actor(self, person):
        return self.company.actors[person.name]

    def _maybe(self, chance):
        return self.random.random() < chance

    def _grants(self):
        chosen = self.random.sample(GRANTEES, self.random.choice([1, 1, 2]))
        return {who: self.random.choice(["read", "write"]) for who in chosen}

    def _paper(self):
        live = [paper for paper in self.papers if not paper.deleted and paper is not self.synced]
        self.touched = self.random.choice(live) if live else self.upload()
        return self.touched

    def _change(self, paper, **fields):
        self.log.append(fields)
        document_update(actor=self.admin, document_id=self.ids[paper], changes=DocumentChanges(**fields))

    def _know(self, thing):
        self.by_marker[thing.marker] = thing
        return thing

    def begin(self):
        """Each starts from a document or two that someone may already have been told about."""
        start = self.random.random()
        self.sync() if start < 0.15 else self.upload()
        if start > 0.75:
            for name in ("upload", "work", "ask"):
                self._take(name)
        elif self._maybe(0.85):
            self.work()
            self.random.choice([self.ask, self.converse])()
            if self._maybe(0.4):
                self._take("remember")

    def step(self):
        if self.last in FOLLOW_UPS and self._maybe(0.6):
            self._take(self.random.choice(FOLLOW_UPS[self.last]))
        else:
            self._take(*self.random.choices(list(STEPS), STEPS.values()))

    def _take(self, name):
        self.last = name
        self.log.append(name)
        getattr(self, name)()

    def end(self):
        Memory.objects.filter(tenant=self.admin.tenant_id).delete()
        Thread.objects.filter(tenant=self.admin.tenant_id).delete()
        ProjectEntry.objects.filter(project=self.company.project).delete()
        for paper in self.papers:
            if not paper.deleted:
                document_delete(actor=self.admin, document_id=self.ids[paper])
        for person in self.people:
            if set(person.roles) != {FIRST_ROLES[person.name]}:
                self.company.give_roles(person.name, [FIRST_ROLES[person.name]])
        Job.objects.filter(kind=COMPACT_JOB).delete()

    def _new_paper(self, paper):
        paper.texts.append(self._know(Text(_marker(), paper, paper.draft)))
        self.papers.append(paper)
        self.touched = paper
        return paper

    def upload(self):
        shelf = self.shelves[self._maybe(0.3)]
        paper = Paper(shelf, self.random.choice([1, 2, 3, 3]), {}, draft=self._maybe(0.25))
        if self._maybe(0.3):
            paper.inherits, paper.grants = False, self._grants()
        fields = {"sensitivity": LABELS[paper.label], "draft": paper.draft, **self._access_of(paper)}
        self.log.append(fields)
        text = f"Budget {self._new_paper(paper).texts[0].marker}."
        item = NewText(collection=str(self.ids[shelf]), title="Paper", type="policy", text=text, **fields)
        self.ids[paper] = documents_add_text(actor=self.admin, items=[item])[0].uuid
        return paper

    def _access_of(self, paper):
        return {"grants": as_api_grants(paper.grants), "inherit_access": paper.inherits}

    def add_version(self, paper=None, dated=False):
        paper, broken = paper or self._paper(), self._maybe(0.2)
        draft = self.random.choice([None, None, True, False])
        # A draft of a draft waits for no date.
        is_draft = (
            (paper.draft if paper.texts[-1] is paper.serving else paper.texts[-1].draft)
            if draft is None
            else draft
        )
        if (dated or paper.texts[-1].dated) and paper.draft and is_draft:
            draft = False
        fields = {} if draft is None else {"draft": draft}
        paper.add(_marker(), draft=draft, dated=dated, broken=broken)
        if dated:
            fields["valid_from"] = timezone.now() + timedelta(days=1)
        if self._maybe(0.5):
            paper.set_label(label := self.random.choice([0, 1, 1, 2, 3]))
            fields["sensitivity"] = LABELS[label]
        if self._maybe(0.4):
            paper.grants, paper.inherits = self._grants(), self._maybe(0.6)
            fields |= self._access_of(paper)
        self.log.append({"broken": broken, **fields})
        text = f"Budget {self._know(paper.texts[-1]).marker}. {BROKEN * broken}"
        upload, changes = ContentFile(text.encode(), "paper.txt"), DocumentChanges(**fields)
        document_add_version(actor=self.admin, document_id=self.ids[paper], upload=upload, changes=changes)

    def schedule(self):
        paper = self._paper()
        self.add_version(paper, dated=bool(paper.serving))

    def reach_the_date(self):
        """The gate asks the database's clock, so the date is moved and not the time."""
        self.work()
        now = timezone.now() - timedelta(seconds=1)
        Version.objects.filter(document__tenant=self.admin.tenant_id, starts_at__gt=now).update(
            starts_at=now, valid_from=now
        )
        Job.objects.filter(kind=START_JOB).update(run_at=now)
        for text in (text for paper in self.papers for text in paper.texts):
            text.dated = False
        self.work()

    def publish(self):
        paper, draft = self._paper(), self._maybe(0.2)
        paper.set_draft(draft)
        self._change(paper, draft=draft)

    def relabel(self):
        paper, label = self._paper(), self.random.choice([0, 1, 1, 2, 3])
        paper.set_label(label)
        self._change(paper, sensitivity=LABELS[label])

    def _regrant(self, change):
        paper = self._paper()
        if paper.inherits and self._maybe(0.5):
            paper.shelf.grants = change(paper.shelf.grants)
            self.log.append(paper.shelf.grants)
            grants = [Grant(**each) for each in as_api_grants(paper.shelf.grants)]
            collection = access_collection(self.admin, self.ids[paper.shelf])
            grants_replace(actor=self.admin, target=collection, grants=grants)
        else:
            paper.grants, paper.inherits = change(paper.grants), self._maybe(0.5)
            self._change(paper, **self._access_of(paper))

    def grant(self):
        self._regrant(lambda held: held | self._grants())

    def revoke(self):
        self._regrant(lambda held: {who: need for who, need in held.items() if self._maybe(0.4)})

    def move(self):
        paper = self._paper()
        paper.move(self.shelves[paper.shelf is self.shelves[0]])
        self._change(paper, collection=str(self.ids[paper.shelf]))

    def label_collection(self):
        shelf, label = self._paper().shelf, self.random.choice([1, 2, 3])
        is_raised, shelf.label = label > shelf.label, label
        for paper in self.papers:
            if is_raised and paper.shelf is shelf:
                paper.follow_shelf()
        self.log.append(label)
        changes = CollectionChanges(sensitivity=LABELS[label])
        collection_update(actor=self.admin, collection_id=self.ids[shelf], changes=changes)

    def sync(self):
        """A folder's access file and its one file, of which either may have changed."""
        grants, paper, text = self._grants(), self.synced, None
        if paper is None:
            paper = self.synced = self._new_paper(Paper(self.shelves[0], self.shelves[0].label, {}, False))
            text = paper.texts[0]
        elif self._maybe(0.7):
            # Whoever loses access loses it before the file is read.
            paper.grants = {
                who: min(need, grants[who]) for who, need in paper.grants.items() if who in grants
            }
            paper.add(_marker(), broken=self._maybe(0.3))
            text = self._know(paper.texts[-1])
        paper.grants, self.touched = grants, paper
        self.log.append({"grants": grants, "text": text and (text.marker, text.broken)})
        write(self.folder, {ACCESS: f"grants: {as_api_grants(grants)}"})
        if text:
            write(self.folder, {"paper.txt": f"Budget {text.marker}. {BROKEN * text.broken}"})
        data = NewSource(location=str(self.folder), collection=str(self.ids[paper.shelf]))
        self.source = self.source or source_for_operator(actor=self.admin, data=data)
        run_sync(self.source, SyncOptions())
        self.ids[paper] = self.source.files.get(path="paper.txt").document.uuid

    def pin(self):
        paper = self._paper()
        paper.pinned = paper.serving or paper.texts[-1]
        self._change(paper, pinned_for=["everyone"])

    def archive(self):
        paper = self._paper()
        paper.archived = not paper.archived
        for text in paper.texts if paper.archived else ():
            text.unarchives = False
        self._change(paper, archived=paper.archived)

    def delete(self):
        paper = self._paper()
        paper.deleted = True
        document_delete(actor=self.admin, document_id=self.ids[paper])

    def demote(self):
        person = self.random.choice(self.people)
        person.roles = {role: clearance for role, clearance in CLEARANCES.items() if self._maybe(0.3)}
        self.log.append((person.name, person.roles))
        self.company.give_roles(person.name, person.roles)

    def work(self):
        self.company.world.settle()
        for paper in self.papers:
            paper.work()

    def _request(self, person, **fields):
        thread = self.talks[person].thread
        return ContextRequest(
            query="Budget?", thread=thread, project=self.company.project, min_relevance=0, **fields
        )

    def _things(self, output):
        return {self.by_marker[marker] for marker in markers(output)}

    def _readable(self, person, ceiling=3):
        capped = Person(person.name, {role: min(level, ceiling) for role, level in person.roles.items()})
        return lambda thing: (
            thing.readable_by(person)
            and all(
                part.label <= ceiling and part.readable_by(capped)
                for part in (thing, *getattr(thing, "sources", ()))
            )
        )

    def check_pins(self, person, context, ceiling=3):
        pins = [p for p in self.papers if p.pinned and p.found_by(person) and p.label <= ceiling]
        assert {paper.serving for paper in pins} <= self._things(context)
        system = [message for message in context.messages if message["role"] == "system"]
        assert self._things(system) == {paper.serving for paper in pins if paper.pinned is paper.serving}

    def _serve(self, person, ceiling):
        """A context on the person's thread. It returns what is in it."""
        talk, readable = self.talks[person], self._readable(person, ceiling)
        request = self._request(person, max_sensitivity=LABELS[ceiling])
        context = context_build(actor=self.actor(person), request=request)
        things = self._things(context)
        assert all(map(readable, things))
        self.check_pins(person, context, ceiling)
        served = {thing for thing in things if thing not in talk.replies}
        talk.seen |= served
        talk.held = {thing for thing in talk.held if thing.readable_by(person)} | set(
            filter(readable, talk.seen)
        )

    def _asker(self):
        """Mostly someone who will be told something."""
        told = [person for person in self.people if any(paper.found_by(person) for paper in self.papers)]
        return self.random.choice(told if told and self._maybe(0.8) else self.people)

    def converse(self):
        """The agent is a parrot. It repeats all that it still holds, also what this context left out."""
        person, ceiling = self._asker(), self.random.choice([INTERNAL, 3, 3])
        self.log.append((person.name, ceiling))
        self._serve(person, ceiling)
        talk = self.talks[person]
        reply = self._know(Derived(_marker(), frozenset(talk.held), person))
        talk.replies.append(reply)
        content = " ".join([reply.marker, *(thing.marker for thing in talk.held)])
        messages = [{"role": "user", "content": "Budget?"}, {"role": "assistant", "content": content}]
        messages_append(
            actor=self.actor(person), thread_id=talk.thread, data=MessagesInput(messages=messages)
        )

    def ask(self):
        """Knowgate answers by quoting."""
        person = self._asker()
        self.log.append(person.name)
        self._serve(person, 3)
        request = self._request(person, top_k=self.random.choice([1, 1, None]))
        answer = answer_create(actor=self.actor(person), request=request)
        quoted = self._things(answer.answer)
        assert all(thing.readable_by(person) for thing in quoted)
        self.talks[person].replies.append(Derived(answer.answer, frozenset(quoted), person))

    def remember(self):
        """Something that the person was served, perhaps a while ago. No source is named."""
        seen = [
            (p, t)
            for p in self.people
            for t in self.talks[p].seen
            if isinstance(t, Text) and t not in self.noted
        ]
        seen = sorted(
            (pair for pair in seen if not pair[1].paper.deleted), key=lambda p: (p[0].name, p[1].marker)
        )
        if not seen:
            return self.converse()
        (person, text), kind = self.random.choice(seen), self.random.choice(["own", "shared", "entry"])
        self.log.append((person.name, text.marker, kind))
        self.noted.add(text)
        owner, actor = person if kind == "own" else None, self.actor(person)
        note = self._know(Derived(_marker(), frozenset([text]), owner, max(INTERNAL, text.label)))
        wording = f"{note.marker} concerns the budget {text.marker}."
        if kind == "entry":
            entry_create(
                actor=actor, project_id=self.company.project, data=NewEntry(kind="progress", text=wording)
            )
            return self.entries.append(note)
        data = MemoryInput(text=wording, project=None if owner else self.company.project)
        self.ids[note] = memory_create(actor=actor, data=data).id
        return self.memories.append(note)

    def forget(self):
        """The replies that were given with the memory stay."""
        for note in [note for note in self.memories if note.owner and note.readable_by(note.owner)][:1]:
            self.memories.remove(note)
            memory_delete(actor=self.actor(note.owner), memory_id=self.ids[note])
