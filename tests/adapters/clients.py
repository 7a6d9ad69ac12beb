"""Other products' real clients, set up for one key and person."""

import asyncio
import ssl
from contextlib import asynccontextmanager

import httpx
import httpx2
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from openai import OpenAI

from knowgate_client import Knowgate

# Loading certificates takes longer than most of these tests, and loopback needs none.
TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def headers_of(api):
    person = {"X-On-Behalf-Of": api.on_behalf_of} if api.on_behalf_of else {}
    return {"Authorization": f"Bearer {api.key}", **person}


def http(server, api):
    return httpx.Client(base_url=server, headers=headers_of(api), verify=TLS, timeout=60)


def knowgate(server, api, **options):
    client = Knowgate(server, api.key, http=httpx.Client(verify=TLS, timeout=60), **options)
    return client.on_behalf_of(api.on_behalf_of) if api.on_behalf_of else client


def openai(server, api, **headers):
    return OpenAI(
        base_url=f"{server}/v1",
        api_key=api.key,
        default_headers=headers_of(api) | headers,
        max_retries=0,
        http_client=httpx2.Client(verify=TLS, timeout=60),
    )


@asynccontextmanager
async def mcp_session(server, api, mode="auto"):
    async with (
        httpx2.AsyncClient(headers=headers_of(api), verify=TLS, timeout=60) as transport,
        Client(streamable_http_client(f"{server}/mcp", http_client=transport), mode=mode) as client,
    ):
        yield client


def mcp_call(server, api, tool, mode="auto", **arguments):
    async def call():
        async with mcp_session(server, api, mode) as client:
            return await client.call_tool(tool, arguments)

    return asyncio.run(call())


class ScriptedModel(BaseChatModel):
    """Gives its replies in order, then "Fine.", and keeps every prompt."""

    replies: list = []
    prompts: list = []

    @property
    def _llm_type(self):
        return "scripted"

    @property
    def last_prompt(self):
        return "\n".join(f"{m.content} {getattr(m, 'tool_calls', '')}" for m in self.prompts[-1])

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        self.prompts.append(messages)
        reply = self.replies.pop(0) if self.replies else "Fine."
        if isinstance(reply, Exception):
            raise reply
        return ChatResult(
            generations=[ChatGeneration(message=AIMessage(reply) if isinstance(reply, str) else reply)]
        )
