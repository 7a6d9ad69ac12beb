"""Random histories of changes, conversations and memories, against the independent model.

The worker runs only when a rule says so, so most checks meet indexes that are behind.
"""

import json
import re
from dataclasses import dataclass, field
from itertools import count

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from knowledge.access.scope import scope_for
from tests.access.model import LABELS, PERMISSIONS, Company, Doc, Person, as_api_grants
from tests.operations.commands import problems

ROLES, PEOPLE, COLLECTIONS = ["r0", "r1"], ["ana", "ben"], ["c0", "c1"]
MARKER = re.compile(r"Paper\d+")

people, labels = st.sampled_from(PEOPLE), st.sampled_from(LABELS)
grantees = st.sampled_from(
    [*(("role", r) for r in [*ROLES, "everyone"]), *(("user", name) for name in PEOPLE)]
)
grants = st.dictionaries(grantees, st.sampled_from(PERMISSIONS), max_size=2)
picks = st.integers(0, 99)


@dataclass
class Derived:
    """A reply or a memory."""

    label: str
    # It quotes these, so it must be hidden without any one of them.
    quotes: frozenset[str]
    # The thread had seen no more than these, so it must show with all of them.
    may_depend_on: frozenset[str]


@dataclass
class Talk:
    thread: str
    seen: set[str] = field(default_factory=set)
    replies: list[Derived] = field(default_factory=list)
    memories: list[Derived] = field(default_factory=list)


class History(RuleBasedStateMachine):
    def __init__(self, world, tally):
        super().__init__()
        self.world, self.admin, self.tally = world, world.admin, tally
        self.company, self.numbers = Company(), count()
        self.ids = {}
        self.indexed = set()

    @initialize()
    def found_the_company(self):
        for role, name in zip(ROLES, PEOPLE, strict=True):
            self.world.role(role, "confidential")
            self.company.clearances[role], self.company.people[name] = "confidential", Person(name, {role})
        self.keys = {
            name: self.world.user(name, *person.roles) for name, person in self.company.people.items()
        }
        self.company.collection_grants = {
            "c0": {("role", "everyone"): "read"},
            "c1": {("role", "r0"): "read"},
        }
        self.collections = {
            name: self.world.collection(name, grants=as_api_grants(held))
            for name, held in self.company.collection_grants.items()
        }
        self.talks = {name: Talk(api.post("/threads")["id"]) for name, api in self.keys.items()}
        self.upload("c0", "internal", True, {})
        self.upload("c1", "confidential", True, {})
        self.run_the_worker()
        self.converse("ana", True)

    def _live(self):
        return [doc for doc in self.company.documents.values() if not doc.deleted]

    def _pick(self, pick):
        doc = self._live()[pick % len(self._live())]
        return doc, f"/documents/{self.ids[doc.title]}"

    @rule(collection=st.sampled_from(COLLECTIONS), label=labels, inherits=st.booleans(), held=grants)
    def upload(self, collection, label, inherits, held):
        doc = Doc(f"Paper{next(self.numbers)}", collection, label, inherits, held)
        self.company.documents[doc.title] = doc
        self.ids[doc.title] = self.world.document(
            self.collections[collection],
            doc.title,
            f"The quarterly budget is in {doc.title}.",
            settle=False,
            sensitivity=label,
            inherit_access=inherits,
            grants=as_api_grants(held | {("user", "root"): "manage"}),
        )

    @rule()
    def run_the_worker(self):
        self.world.settle()
        self.indexed = set(self.ids)

    @precondition(_live)
    @rule(pick=picks)
    def add_a_version(self, pick):
        doc, path = self._pick(pick)
        self.admin.patch(path, text=f"The quarterly budget is in {doc.title}, edition {next(self.numbers)}.")

    @precondition(_live)
    @rule(pick=picks, held=grants, inherits=st.booleans())
    def grant_on_a_document(self, pick, held, inherits):
        doc, path = self._pick(pick)
        doc.grants, doc.inherits = held, inherits
        self.admin.patch(path, grants=as_api_grants(held), inherit_access=inherits)

    @rule(collection=st.sampled_from(COLLECTIONS), held=grants)
    def grant_on_a_collection(self, collection, held):
        self.company.collection_grants[collection] = held
        self.admin.put(f"/collections/{self.collections[collection]}/grants", grants=as_api_grants(held))

    @precondition(_live)
    @rule(pick=picks)
    def move(self, pick):
        doc, path = self._pick(pick)
        [doc.collection] = set(COLLECTIONS) - {doc.collection}
        self.admin.patch(path, collection=self.collections[doc.collection])

    @precondition(_live)
    @rule(pick=picks, label=labels)
    def relabel(self, pick, label):
        doc, path = self._pick(pick)
        doc.label = label
        self.admin.patch(path, sensitivity=label)

    @precondition(_live)
    @rule(pick=picks)
    def archive_or_bring_back(self, pick):
        doc, path = self._pick(pick)
        doc.retired = not doc.retired
        self.admin.patch(path, archived=doc.retired)

    @precondition(_live)
    @rule(pick=picks)
    def delete(self, pick):
        doc, path = self._pick(pick)
        doc.deleted = True
        self.admin.delete(path)

    @rule(name=people, roles=st.sets(st.sampled_from(ROLES)))
    def change_roles(self, name, roles):
        self.company.people[name].roles = roles
        self.admin.patch(f"/users/{self.keys[name].id}", roles=sorted(roles))

    @rule(name=people, remember=st.booleans())
    def converse(self, name, remember):
        """The agent is a parrot: its reply repeats every marker of its context, from whichever part."""
        api, talk = self.keys[name], self.talks[name]
        context = api.post(
            "/context", query="Where is the quarterly budget?", thread=talk.thread, min_relevance=0
        )
        quotes = frozenset(MARKER.findall(json.dumps(context["messages"])))
        assert set(MARKER.findall(json.dumps(context))) <= self.company.readable(name)
        talk.seen |= quotes

        def derive(made):
            made.append(Derived(f"Note{next(self.numbers)}x", quotes, frozenset(talk.seen)))
            return f"{made[-1].label}: the budget is in {', '.join(sorted(quotes))}."

        exchange = [
            {"role": "user", "content": "Where is it?"},
            {"role": "assistant", "content": derive(talk.replies)},
        ]
        api.post(f"/threads/{talk.thread}/messages", messages=exchange)
        if remember:
            api.post("/memories", text=derive(talk.memories), thread=talk.thread)

    @invariant()
    def documents_agree(self):
        for name, api in self.keys.items():
            assert {row["title"] for row in api.get("/documents")["results"]} == self.company.readable(name)
            searchable = self.company.searchable(name)
            found = set(api.titles(f"budget {' '.join(self.ids)}", top_k=100))
            assert searchable & self.indexed <= found <= searchable

    @invariant()
    def the_best_hit_is_never_lost_to_a_hidden_one(self):
        """With room for one hit in the leg, a query that suits a hidden document finds a readable one."""
        for name, api in self.keys.items():
            searchable = self.company.searchable(name) & self.indexed
            if searchable and (hidden := self.indexed - searchable):
                with pytest.MonkeyPatch.context() as narrow:
                    narrow.setattr("knowledge.retrieval.search.LEG_DEPTH", 1)
                    assert api.search(f"budget {min(hidden)}", top_k=1, legs=["dense"])

    @invariant()
    def the_gate_alone_is_enough(self):
        """With the scope of someone who may read everything."""
        root = self.admin.actor
        with pytest.MonkeyPatch.context() as widened:
            widened.setattr("knowledge.retrieval.search.scope_for", lambda _, *rest: scope_for(root, *rest))
            for name, api in self.keys.items():
                assert set(api.titles("budget", top_k=100)) <= self.company.searchable(name)

    @invariant()
    def derived_text_follows_its_sources(self):
        for name, api in self.keys.items():
            talk, readable = self.talks[name], self.company.readable(name)
            transcript = json.dumps(api.get(f"/threads/{talk.thread}/messages", limit=500))
            memories = json.dumps(api.get("/memories", superseded=True))
            thread = json.dumps(api.get(f"/threads/{talk.thread}"))
            assert set(MARKER.findall(transcript + memories + thread)) <= readable
            assert transcript.count("Where is it?") == len(talk.replies)
            for made, output in ((talk.replies, transcript), (talk.memories, memories)):
                for item in made:
                    if not item.quotes <= readable:
                        assert item.label not in output
                        self.tally["withheld"] += 1
                    elif item.may_depend_on <= readable and made is talk.replies:
                        assert item.label in output
                        self.tally["shown"] += 1

    def teardown(self):
        if self.ids:
            self.world.settle()
            assert problems(self.world, "--quick") == {}


@pytest.mark.parametrize(("histories", "steps"), [(3, 12), pytest.param(8, 30, marks=pytest.mark.slow)])
def test_every_history_agrees_with_the_model(new_world, histories, steps):
    tally = {"withheld": 0, "shown": 0}

    run_state_machine_as_test(
        lambda: History(new_world(), tally),
        settings=settings(max_examples=histories, stateful_step_count=steps),
    )

    assert all(tally.values()), "The histories were too tame to show anything."
