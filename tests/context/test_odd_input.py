"""Odd but possible input is served or refused, and never breaks a later call."""

from tests.context.checks import assert_valid_chat, assistant, small_talk, tool_use, user

ODD_TEXTS = [
    "?!",
    "🙂",
    "\u200b",
    "<|endoftext|>",
    "{{ x }} %s %(a)s",
    "9" * 5000,
    "[1" * 50,
    "a\x00b",
    "\ud800",
]
ODD_TIMES = ["0001-01-01T00:00:00+14:00", "0001-01-01", "9999-12-31T23:59:59-12:00", "9999-12-31", "soon"]


def status(api, path, **body):
    code = api.send("post", path, body).status_code
    assert code < 500, (path, body)
    return code


def test_odd_text_and_times(world, ann, handbook):
    world.document(handbook, "Leave", "Annual leave is 25 days.")
    thread = ann.post("/threads", remember=True)["id"]
    messages = f"/threads/{thread}/messages"
    for text in ODD_TEXTS:
        status(ann, "/memories", text=text)
        status(ann, "/memories/search", query=text)
        status(ann, messages, messages=[user(text, name=text), *tool_use("a", text, q=text)])
        status(ann, "/answer", query=text, thread=thread, system=text, skills=[text])
        status(ann, "/context", query="x", template=text, intent=text, project=text)
        status(ann, "/compress", messages=[user(text), *small_talk(8)], query=text, max_tokens=150)
    for n, moment in enumerate(ODD_TIMES):
        status(ann, "/memories", text=f"Zeppelin {n} flew.", occurred_at=moment)
        status(ann, messages, messages=[user(f"Zeppelin {n} flew.", created_at=moment)])
    ann.post(messages, messages=small_talk(20))
    world.settle()
    assert ann.get(f"/threads/{thread}")["summary"]
    assert ann.get("/memories")["results"] and ann.get(messages)["results"]
    ann.post("/context", query="Which zeppelin flew?", thread=thread, max_tokens=1500)


def test_odd_conversations(ann):
    broken = {"id": "a", "function": {"name": "f", "arguments": '{"cut off": '}}
    for messages in (
        [{"role": "system", "content": "Only this."}],
        [assistant("")],
        [assistant(None, tool_calls=[broken])],
        [user("Go"), *tool_use("a", "")],
    ):
        for max_tokens in (1, 40, 2000):
            status(ann, "/compress", messages=messages, max_tokens=max_tokens)
        assert status(ann, "/context", messages=messages, query="Well?") == 200
    assert_valid_chat(ann.post("/context", messages=[user("Go"), assistant(" "), assistant("")])["messages"])
    thread = ann.post("/threads")["id"]
    assert status(ann, f"/threads/{thread}/messages", messages=[user("a")], position=10**30) == 409
    assert status(ann, "/context", thread=thread) == 400
