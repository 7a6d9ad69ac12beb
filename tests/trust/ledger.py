"""A stream of changes to a few documents, and what must be true once each is acknowledged."""

from dataclasses import dataclass
from datetime import timedelta

from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from jobs import queue
from jobs.apps import discover_handlers
from jobs.models import Job
from jobs.worker import run_until_idle
from tests.operations.commands import problems

NAMES = [f"paper{number}" for number in range(6)]


@dataclass(frozen=True)
class State:
    marker: str
    hidden: bool


@dataclass(frozen=True)
class Change:
    kind: str
    name: str
    after: State | None


def text_of(marker):
    return "\n\n".join(
        f"# Part {part}\n\nThe ledger says {marker}. {'More words. ' * 40}" for part in range(3)
    )


class Ledger:
    def __init__(self, world, random):
        self.world, self.admin, self.random = world, world.admin, random
        self.shelf, self.reader = world.collection("Shelf", "everyone"), world.user("ana")
        self.states = dict.fromkeys(NAMES)
        # Texts that the reader was never meant to see, or has lost.
        self.forbidden = set()

    def plan(self, length):
        states, changes = dict(self.states), []
        for name in self.random.choices(NAMES, k=length):
            kinds = (
                ["version", "file version", "hide", "delete"] if states[name] else ["upload", "file upload"]
            )
            kind = self.random.choice(kinds)
            if kind in ("hide", "delete"):
                states[name] = State(states[name].marker, True) if kind == "hide" else None
            else:
                hidden = bool(states[name] and states[name].hidden) or self.random.random() < 0.3
                states[name] = State(f"m{self.random.getrandbits(48):012x}", hidden)
            changes.append(Change(kind, name, states[name]))
        return changes

    def _row(self, name):
        return next(iter(self.admin.get("/documents", external_id=name)["results"]), None)

    def send(self, change):
        """Returns the status."""
        if change.kind in ("hide", "delete"):
            path = f"/documents/{self._row(change.name)['id']}"
            if change.kind == "delete":
                return self.admin.send("delete", path).status_code
            return self.admin.send("patch", path, {"sensitivity": "restricted"}).status_code
        label = "restricted" if change.after.hidden else "internal"
        body = {
            "collection": self.shelf,
            "external_id": change.name,
            "title": change.name,
            "sensitivity": label,
        }
        text = text_of(change.after.marker)
        if change.kind.startswith("file"):
            form = body | {"file": SimpleUploadedFile("paper.md", text.encode())}
            return self.admin.send("post", "/documents", form, content_type=None).status_code
        return self.admin.send("post", "/documents", body | {"text": text}).status_code

    def record(self, change):
        before = self.states[change.name]
        if change.after is None or change.after.hidden:
            self.forbidden |= {state.marker for state in (before, change.after) if state}
        self.states[change.name] = change.after

    def _stored(self, name):
        if (row := self._row(name)) is None:
            return None
        path = f"/documents/{row['id']}"
        newest = max(
            version["number"] for version in self.admin.get(f"{path}/versions", limit=500)["results"]
        )
        text = self.admin.send("get", f"{path}/file", {"version": newest}).getvalue().decode()
        marker = text.split("says ")[1].split(".")[0]
        assert text == text_of(marker)
        return State(marker, row["sensitivity"] == "restricted")

    def check_at_once(self, unanswered=None):
        """Before any recovery. A change without an answer has happened wholly, or not at all."""
        if unanswered and self._stored(unanswered.name) == unanswered.after:
            self.record(unanswered)
        assert {name: self._stored(name) for name in NAMES} == self.states
        served = self.reader.search(f"ledger {' '.join(NAMES)}", top_k=100)
        assert not any(marker in hit["text"] for hit in served for marker in self.forbidden)
        assert {hit["document"]["title"] for hit in served} <= set(self._current(hidden_too=False))

    def _current(self, hidden_too):
        return {name: s.marker for name, s in self.states.items() if s and (hidden_too or not s.hidden)}

    def let_leases_and_waits_run_out(self):
        past = timezone.now() - timedelta(seconds=1)
        Job.objects.filter(state=Job.State.RUNNING).update(leased_until=past)
        Job.objects.exclude(error="").update(run_at=past)
        discover_handlers()  # As a worker does first. It takes back only the jobs that it knows.
        queue.tick()

    def check_recovered(self):
        """Only what a worker does by itself."""
        self.let_leases_and_waits_run_out()
        run_until_idle()
        assert {row["status"] for row in self.admin.get("/documents")["results"]} <= {"ready"}
        for api, hidden_too in ((self.admin, True), (self.reader, False)):
            for leg in ("bm25", "dense"):
                hits = api.search("ledger", legs=[leg], top_k=100)
                served = {
                    (hit["document"]["title"], hit["text"].split("says ")[1].split(".")[0]) for hit in hits
                }
                assert served == set(self._current(hidden_too).items()), leg
        assert problems(self.world, "--quick") == {}
