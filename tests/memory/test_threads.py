import pytest
from django.utils import timezone

from accounts.actor import actor_preview
from accounts.errors import NotFound
from jobs.models import Job
from memory.longterm.memories import memory_list
from memory.models import Summary
from memory.threads import upkeep
from memory.threads.transcripts import thread_cut, thread_get
from tests.context.checks import assistant, call, small_talk, text_of, tool_use, user
from tests.context.fake_llm import Step


@pytest.fixture
def thread(ann):
    return ann.post("/threads")["id"]


def post(api, thread, *messages, **options):
    return api.post(f"/threads/{thread}/messages", messages=messages, **options)


def test_the_whole_transcript_is_kept_and_paged(world, ann, thread):
    from_a_client = assistant(
        [{"type": "text", "text": "Hi."}], refusal=None, annotations=[], tool_calls=None
    )
    post(ann, thread, *small_talk(60), from_a_client, *tool_use("a", "Found."))
    world.settle()
    first = ann.get(f"/threads/{thread}/messages")
    rest = ann.get(
        f"/threads/{thread}/messages", cursor=first["next"].partition("cursor=")[2].replace("%3A", ":")
    )
    messages = first["results"] + rest["results"]
    assert [m["content"] for m in messages] == [*(m["content"] for m in small_talk(60)), "Hi.", "", "Found."]
    assert (messages[-2]["tool_calls"], messages[-1]["tool_call_id"], rest["next"]) == (
        [call("a")],
        "a",
        None,
    )


@pytest.mark.parametrize(
    ("fields", "options"),
    [({}, {"headers": {"Idempotency-Key": "k"}}), ({"id": "m1"}, {}), ({}, {"position": 0})],
)
def test_a_retried_post_stores_nothing_twice(ann, thread, fields, options):
    assert post(ann, thread, user("Hi", **fields), **options) == post(
        ann, thread, user("Hi", **fields), **options
    )
    assert ann.get(f"/threads/{thread}")["message_count"] == 1


def test_a_post_that_does_not_fit_stores_nothing(ann, thread):
    post(ann, thread, user("Hi"), *tool_use("a", "Found."))
    assert post(ann, thread, user("Other"), position=0, expect=409)["code"] == "wrong_position"
    assert post(ann, thread, tool_use("a", "Again.")[1], expect=400)["code"] == "orphan_tool_result"
    post(ann, thread, user("Fine"), {"role": "robot", "content": "x"}, expect=400)
    assert ann.get(f"/threads/{thread}")["message_count"] == 3


def test_threads_belong_to_one_person_and_one_agent(world, ann, thread):
    agents = []
    for name in ("helper", "rival"):
        world.user(name, kind="agent")
        agents.append(world.key(name, delegate=True).acting_for("ann"))
    helper, rival = agents
    through_helper = helper.post("/threads")["id"]
    helper.post("/memories", text="Ann likes trains.")
    assert len(ann.get("/threads")["results"]) == 2 and len(ann.get("/memories")["results"]) == 1
    assert [found["id"] for found in helper.get("/threads")["results"]] == [through_helper]
    for other in (rival, world.admin, world.user("bob"), helper.acting_for("bob")):
        assert other.get("/threads")["results"] == other.get("/memories")["results"] == []
        other.get(f"/threads/{through_helper}/messages", expect=404)
        other.post("/context", expect=404, query="x", thread=through_helper)
        other.delete(f"/threads/{through_helper}", expect=404)
        post(other, through_helper, user("x"), expect=404)
    preview = actor_preview(actor=world.admin.actor, user="ann")
    assert not memory_list(actor=preview)
    with pytest.raises(NotFound):
        thread_get(actor=preview, thread_id=thread)


def test_a_read_only_key_changes_nothing(world, thread):
    reader = world.key("ann", read_only=True)
    reader.post("/context", query="x", thread=thread)
    post(reader, thread, user("x"), expect=403)
    reader.post("/threads", expect=403)
    reader.post("/memories", expect=403, text="x")
    reader.post("/answer", expect=403, query="x", thread=thread)
    reader.delete(f"/threads/{thread}", expect=403)


def test_the_summary_rolls_on_past_a_threshold(world, ann, thread):
    def summary_after(*messages):
        post(ann, thread, *messages)
        world.settle()
        return ann.get(f"/threads/{thread}")

    assert summary_after(user("We decided to lease unit 14B."), *small_talk(5))["summary"] is None
    assert summary_after(*small_talk(10))["summary_covers"] == 31 - 6
    later = summary_after(user("The deposit is 7,200 euros."), *small_talk(100))
    assert later["summary_covers"] == 232 - 6
    assert "unit 14B" in later["summary"] and "7,200" in later["summary"]
    assert summary_after(user("word " * 3000))["summary_covers"] == 233 - 6
    assert ann.patch(f"/threads/{thread}", verbatim=True)["summary"] is None
    assert summary_after(*small_talk(20))["summary"] is None


def test_the_model_writes_summary_and_title(world, ann, thread, llm):
    post(ann, thread, user("Please help me plan the office move to unit 14B, which starts in the spring."))
    assert ann.get(f"/threads/{thread}")["title"] == "Please help me plan the office move to unit 14B, which…"
    post(ann, thread, *small_talk(12))
    llm.script = [Step("They planned an office move."), Step('"Office move"')]
    world.settle()
    shown = ann.get(f"/threads/{thread}")
    assert (shown["title"], shown["summary_method"]) == ("Office move", "model")
    assert shown["summary"].startswith("They planned an office move.") and "14B" in shown["summary"]


def test_a_silent_model_holds_up_one_job_only(world, ann, llm, settings):
    llm.default, settings.LLM_TIMEOUT, settings.LLM_RETRIES = Step(hang=True), 0.5, 0
    threads = [ann.post("/threads")["id"] for _ in range(3)]
    for thread in threads:
        post(ann, thread, *small_talk(12))
    world.settle()
    assert [ann.get(f"/threads/{thread}")["summary_method"] for thread in threads] == ["extractive"] * 3
    assert len(llm.requests) <= 1


def test_a_job_steps_aside_while_another_waits_for_the_model(world, ann, thread, llm):
    llm.says("They tidied the wording of paragraphs.")
    post(ann, thread, *small_talk(12))
    with upkeep._asking_model:
        world.settle()
    assert llm.requests == []
    Job.objects.filter(lane=f"thread.upkeep:{thread}").update(run_at=timezone.now())
    world.settle()
    assert ann.get(f"/threads/{thread}")["summary_method"] == "model"


def test_a_cut_leaves_no_trace_of_what_followed(world, ann, thread, build):
    kept = post(ann, thread, *small_talk(3))["results"][-1]["id"]
    post(ann, thread, user("We decided on the zeppelin."), *small_talk(40))
    world.settle()
    assert "zeppelin" in text_of(build(thread=thread, query="What did we decide?", max_tokens=400))
    assert ann.post(f"/threads/{thread}/cut", message=kept)["message_count"] == 6
    post(ann, thread, user("The ferry leaves from pier nine."), *small_talk(40))
    context = text_of(build(thread=thread, query="Where does the ferry leave from?", max_tokens=400))
    assert "pier nine" in context and "zeppelin" not in context


def test_a_summary_of_messages_that_were_cut_meanwhile_is_discarded(world, ann, thread, monkeypatch):
    first = post(ann, thread, *small_talk(20))["results"][0]["id"]
    summarise = upkeep.summarise

    def cut_while_summarising(*args):
        thread_cut(actor=ann.actor, thread_id=thread, message_id=first)
        return summarise(*args)

    monkeypatch.setattr(upkeep, "summarise", cut_while_summarising)
    world.settle()
    assert ann.get(f"/threads/{thread}")["message_count"] == 1
    assert not Summary.objects.filter(thread=thread)
