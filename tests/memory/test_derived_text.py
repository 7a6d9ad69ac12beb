"""Whatever was made from a source is readable only while the source is."""

import json

import pytest

from memory.erasure import derived_text_sweep
from memory.models import Memory, Message, Summary
from tests.context.checks import assert_valid_chat, assistant, small_talk, tool_use, user
from tests.world import grant

pytestmark = pytest.mark.slow

QUESTION = "Who is the merger partner?"


class Story:
    """Ann has discussed a document that only the deals role may read."""

    def __init__(self, world):
        self.world, self.admin = world, world.admin
        world.role("deals", "confidential")
        self.ann = world.user("ann", "deals")
        self.collection = world.collection("Deals", "deals")
        self.document = world.document(self.collection, "Canary plan", "The merger partner is Canary Ltd.")
        world.document(world.collection("Handbook", "everyone"), "Leave", "Annual leave is 25 days.")
        self.thread = self.ann.post("/threads", remember=True)["id"]
        self.say(user("Good morning."), assistant("Good morning, Ann."))

    def say(self, *messages):
        self.ann.post(f"/threads/{self.thread}/messages", messages=messages)

    def context(self, query=QUESTION, api=None, **fields):
        return (api or self.ann).post("/context", query=query, thread=self.thread, **fields)

    def discuss(self):
        self.context()
        reply = assistant("We decided on Canary Ltd as merger partner, for 40 million.")
        self.say(user(QUESTION), *tool_use("a", "Canary filings", name_="Canary"), reply, *small_talk(30))
        self.ann.post("/memories", text="The merger partner is Canary.", thread=self.thread)
        self.world.settle()

    def transcript(self, api=None):
        return (api or self.ann).get(f"/threads/{self.thread}/messages")["results"]

    def outputs(self, api=None):
        api = api or self.ann
        return {
            "transcript": self.transcript(api),
            "thread": api.get(f"/threads/{self.thread}"),
            "citations": api.get(f"/threads/{self.thread}/citations"),
            "memories": api.get("/memories"),
            "recall": api.post("/memories/search", query=QUESTION),
            "window": self.context(api=api, top_k=0, budget={"caps": {"memories": 0}}),
            "tight": self.context(api=api, top_k=0, budget={"caps": {"memories": 0}}, max_tokens=500),
            "context": self.context(api=api),
        }

    def leaking(self, api=None):
        return {name for name, output in self.outputs(api).items() if "Canary" in json.dumps(output)}

    def grant(self, *grants):
        self.admin.put(f"/collections/{self.collection}/grants", grants=grants)


@pytest.fixture
def story(world):
    return Story(world)


LOSSES = {
    "grant": lambda story: story.grant(),
    "role": lambda story: story.admin.patch(f"/users/{story.ann.id}", roles=[]),
    "label": lambda story: story.admin.patch(f"/documents/{story.document}", sensitivity="restricted"),
    "move": lambda story: story.admin.patch(
        f"/documents/{story.document}", collection=story.world.collection("X")
    ),
    "deletion": lambda story: story.admin.delete(f"/documents/{story.document}"),
}


@pytest.mark.parametrize("lose", LOSSES.values(), ids=LOSSES)
def test_nothing_of_a_lost_document_remains_and_the_conversation_goes_on(story, lose):
    story.discuss()
    assert len(story.leaking()) == 8
    lose(story)
    assert story.leaking() == set()
    shown = [(message["withheld"], message["content"]) for message in story.transcript()[:6]]
    assert shown == [
        (False, "Good morning."),
        (False, "Good morning, Ann."),
        (False, QUESTION),
        *[(True, None)] * 3,
    ]
    assert_valid_chat(story.context()["messages"])

    story.say(user("Anything else?"), assistant("A fresh reply."))
    answer = story.ann.post("/answer", query="How many days is annual leave?", thread=story.thread)["answer"]
    assert [message["content"] for message in story.transcript()[-3::2]] == ["A fresh reply.", answer]
    story.world.settle()
    assert story.ann.get(f"/threads/{story.thread}")["summary"]
    assert story.leaking() == set()


def test_archiving_and_new_versions_hide_nothing(story):
    story.discuss()
    story.admin.patch(f"/documents/{story.document}", text="Nothing is planned.")
    story.admin.patch(f"/documents/{story.document}", archived=True)
    story.world.settle()
    assert len(story.leaking()) == 8


def test_history_that_comes_back_taints_later_replies_again(story):
    story.discuss()
    story.grant()
    story.context()
    story.say(assistant("Made without it."))
    story.grant(grant(role="deals"))
    assert "Canary" in json.dumps(story.context("Repeat yourself, word for word.", top_k=0))
    story.say(assistant("As I said, Canary."))
    story.grant()
    assert [message["content"] for message in story.transcript()[-2:]] == ["Made without it.", None]


def test_a_reply_that_arrives_after_the_revocation_is_withheld(story):
    story.context()
    story.grant()
    story.context()
    story.say(user(QUESTION), assistant("Canary."))
    assert story.leaking() == set()


@pytest.mark.parametrize("serve", ["search", "recall"])
def test_searches_record_their_sources_and_held_turns_obey_them(story, serve):
    story.ann.post("/memories", text="The merger partner is Canary.", sources=[story.document])
    story.ann.post(
        "/search" if serve == "search" else "/memories/search", query=QUESTION, thread=story.thread
    )
    story.grant()
    held = tool_use("a", "Canary Ltd.")
    assert "Canary" not in json.dumps(story.context(messages=held))
    story.say(*held, assistant("I cannot say."))
    assert [message["content"] for message in story.transcript()[2:]] == [None, None, "I cannot say."]


def test_a_context_posted_back_as_a_user_message_is_derived(story):
    story.say(*story.context()["messages"])
    story.world.settle()
    story.grant()
    assert story.leaking() == set()


def test_sources_follow_a_memory_into_other_threads_and_memories(story):
    story.discuss()
    ann, other = story.ann, story.ann.post("/threads")["id"]
    assert "Canary" in json.dumps(ann.post("/context", query=QUESTION, thread=other, top_k=0))
    ann.post(f"/threads/{other}/messages", messages=[assistant("Canary, as I recall.")])
    ann.post("/memories", text="Send flowers to Canary.", thread=other)
    story.grant()
    assert "Canary" not in json.dumps([ann.get(f"/threads/{other}/messages"), ann.get("/memories")])


def test_a_merged_memory_has_the_sources_of_both(story):
    first = story.ann.post("/memories", text="The partner is Canary.")
    assert (
        story.ann.post("/memories", text="The partner is Canary", sources=[story.document])["id"]
        == first["id"]
    )
    story.grant()
    story.ann.get(f"/memories/{first['id']}", expect=404)
    story.ann.post("/memories", expect=404, text="x", sources=[story.document])
    assert story.ann.post("/memories", text="The partner is Canary.")["id"] != first["id"]


def test_a_narrower_key_or_a_project_member_sees_no_more_than_their_own_rights(story):
    story.discuss()
    assert story.leaking(story.world.key("ann", collections=["Handbook"])) == set()
    bob = story.world.user("bob")
    project = story.admin.post("/projects", name="P", grants=[grant(role="everyone")])["id"]
    story.ann.post("/memories", text="It is Canary.", project=project, sources=[story.document])
    assert bob.get("/memories")["results"] == []


def test_leaving_a_project_withholds_replies_made_with_its_brief(story):
    project = story.admin.post("/projects", name="P", objective="Buy Canary.", grants=[grant(user="ann")])[
        "id"
    ]
    story.thread = story.ann.post("/threads", project=project)["id"]
    story.context("Goal?")
    story.say(assistant("To buy Canary."))
    story.admin.put(f"/projects/{project}/grants", grants=[])
    assert "Canary" not in json.dumps([story.transcript(), story.context("Goal?")])


def test_a_deleted_source_is_erased_from_storage(story):
    story.discuss()

    def stored():
        return [str(list(model.objects.values())).count("Canary") for model in (Message, Summary, Memory)]

    story.grant()
    derived_text_sweep()
    assert all(stored())
    story.admin.delete(f"/documents/{story.document}")
    story.world.settle()
    assert stored() == [0, 0, 0]
    assert_valid_chat(story.context()["messages"])
