"""An OpenAI-compatible endpoint on loopback that records what it is sent and fails on request."""

import json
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


class FakeLLM:
    def __init__(self):
        self.requests = []
        self.headers = []
        # The hanging requests whose connection the other side has closed.
        self.abandoned = []
        self.script = []
        self.default = Step()
        self.closing = threading.Event()

    def says(self, text):
        self.default = Step(text)

    @property
    def received(self):
        return json.dumps(self.requests, ensure_ascii=False)


def _chunks(step, with_usage):
    text = step.text or ""
    deltas = [{"content": text[start : start + 3]} for start in range(0, len(text), 3)]
    for index, call in enumerate(step.tool_calls):
        arguments = call["function"]["arguments"]
        head = call | {"index": index, "function": call["function"] | {"arguments": arguments[:4]}}
        deltas += [
            {"tool_calls": [head]},
            {"tool_calls": [{"index": index, "function": {"arguments": arguments[4:]}}]},
        ]
    choices = [{"index": 0, "delta": delta} for delta in deltas]
    if not step.break_off:
        choices.append(
            {"index": 0, "delta": {}, "finish_reason": "tool_calls" if step.tool_calls else "stop"}
        )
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
        step = llm.script.pop(0) if llm.script else llm.default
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
            "choices": [{"message": message, "finish_reason": "tool_calls" if step.tool_calls else "stop"}],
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
    server.llm.url = f"http://127.0.0.1:{server.server_port}/v1"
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
