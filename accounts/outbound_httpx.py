"""`accounts.outbound_http` for the OpenAI library, which takes an httpx client."""

import socket
from dataclasses import dataclass

import httpx2
from requests.utils import get_environ_proxies

from accounts.outbound import addresses_for, check_host


class _Pinned(httpx2.HTTPTransport):
    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        host = request.url.raw_host.decode()
        try:
            addresses = addresses_for(host)
        except socket.gaierror as error:
            raise httpx2.ConnectError(str(error)) from error
        for address in addresses:
            pinned = httpx2.Request(
                request.method,
                request.url.copy_with(host=address),
                headers=request.headers,
                stream=request.stream,
                extensions={**request.extensions, "sni_hostname": host},
            )
            try:
                return super().handle_request(pinned)
            except httpx2.ConnectError as error:
                failure = error
        raise failure


@dataclass(frozen=True)
class GuardedClient:
    """Makes a client that follows no redirect. Equal addresses are equal, so that clients can be kept."""

    url: str

    def __call__(self) -> httpx2.Client:
        if get_environ_proxies(self.url):
            # The operator's proxy makes the connection, so only the name can be judged.
            return httpx2.Client(event_hooks={"request": [lambda request: check_host(request.url.host)]})
        return httpx2.Client(transport=_Pinned())
