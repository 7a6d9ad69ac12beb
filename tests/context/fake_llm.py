"""An OpenAI-compatible endpoint on loopback that records what it is sent and fails on request."""

import json
import secrets
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from select import select


@dataclass
class Step:
    """One scripted response."""

    text: str | None = "Fine."
    status: int = 200
    raw: bytes | None = None
    tool_calls: list = field(default_factory=list)
    hang: bool = False
    break_off: bool = False
    usage: dict | None = None
    # Further fields of the message, such as `reasoning_content`.
    fields: dict = field(default_factory=dict)
    is_cut: bool = False

    @property
    def finish_reason(self):
        return "length" if self.is_cut else "tool_calls" if self.tool_calls else "stop"


def refusal(message, status=400):
    return Step(status=status, raw=json.dumps({"error": {"message": message}}).encode())


def _out_of_turn(messages):
    """As Mistral's chat template checks it."""
    spoken = [m["role"] for m in messages if m["role"] != "tool" and not m.get("tool_calls")]
    roles = spoken[1:] if spoken[0] == "system" else spoken
    if any(role != ("user", "assistant")[place % 2] for place, role in enumerate(roles)):
        return refusal(
            "After the optional system message, conversation roles must alternate user/assistant/..."
        )
    return None


class FakeLLM:
    def __init__(self):
        self.requests = []
        self.headers = []
        # Prompt and completion tokens, over all replies.
        self.reported = [0, 0]
        # The hanging requests whose connection the other side has closed.
        self.abandoned = []
        self.script = []
        self.default = Step()
        # From a request to its step, or to None for the scripted one.
        self.vendor = lambda request: None
        self.closing = threading.Event()

    def says(self, text):
        self.default = Step(text)

    @property
    def received(self):
        return json.dumps(self.requests, ensure_ascii=False)


def _chunks(step, with_usage):
    text = step.text or ""
    deltas = [{name: part} for name, value in step.fields.items() for part in (value[:2], value[2:])]
    deltas += [{"content": text[start : start + 3]} for start in range(0, len(text), 3)]
    for index, call in enumerate(step.tool_calls):
        arguments = call["function"]["arguments"]
        head = call | {"index": index, "function": call["function"] | {"arguments": arguments[:4]}}
        deltas += [
            {"tool_calls": [head]},
            {"tool_calls": [{"index": index, "function": {"arguments": arguments[4:]}}]},
        ]
    choices = [{"index": 0, "delta": delta} for delta in deltas]
    if not step.break_off:
        choices.append({"index": 0, "delta": {}, "finish_reason": step.finish_reason})
    chunks = [{"choices": [choice]} for choice in choices]
    if step.usage and with_usage and not step.break_off:
        chunks.append({"choices": [], "usage": step.usage})
    return "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks).encode()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        llm = self.server.llm
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        llm.requests.append(request)
        llm.headers.append(self.headers)
        step = _out_of_turn(request["messages"]) or llm.vendor(request)
        step = step or (llm.script.pop(0) if llm.script else llm.default)
        if step.usage:
            llm.reported[0] += step.usage["prompt_tokens"]
            llm.reported[1] += step.usage["completion_tokens"]
        if step.hang:
            for _ in range(600):
                if select([self.connection], [], [], 0.05)[0]:
                    llm.abandoned.append(request)
                    break
                if llm.closing.is_set():
                    break
            return
        streamed = request.get("stream") and step.status == 200
        message = {"role": "assistant", "content": step.text, "tool_calls": step.tool_calls or None}
        whole = {
            "choices": [{"message": message | step.fields, "finish_reason": step.finish_reason}],
            "usage": step.usage,
        }
        with_usage = request.get("stream_options", {}).get("include_usage")
        body = step.raw or (_chunks(step, with_usage) if streamed else json.dumps(whole).encode())
        with suppress(ConnectionError):
            self.send_response(step.status)
            self.send_header("Content-Type", "text/event-stream" if streamed else "application/json")
            self.send_header("Retry-After-Ms", "1")
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *args):
        pass


@contextmanager
def listening():
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    server.llm = FakeLLM()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    # The path keeps a port that is used again from meeting what was learnt of an earlier endpoint.
    server.llm.url = f"http://127.0.0.1:{server.server_port}/{secrets.token_hex(4)}/v1"
    try:
        yield server.llm
    finally:
        server.llm.closing.set()
        server.shutdown()
        server.server_close()


@contextmanager
def serving(settings):
    """As the installation's own model."""
    with listening() as llm:
        settings.LLM_URL, settings.LLM_MODEL, settings.LLM_MAX_SENSITIVITY = llm.url, "fake", "internal"
        yield llm
