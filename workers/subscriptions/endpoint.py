"""One signed POST to a webhook's URL, as Standard Webhooks specifies, and where such a URL may lead."""

import base64
import hmac
import socket
import ssl
import time
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address
from typing import NamedTuple
from urllib.request import getproxies

import anyio
import httpx

from lexstream.pipelines.errors import LexstreamError
from lexstream.workers.errors import asked_delay
from lexstream.workers.settings.subscriptions import Subscription

Networks = Sequence[IPv4Network | IPv6Network]

GLOBAL_UNICAST, NAT64 = IPv6Network("2000::/3"), IPv6Network("64:ff9b::/96")
BODY_BYTES, BODY_SECONDS = 65_536, 1  # of a reply; reading its body only serves to keep the connection
LOOKUP_SECONDS = 30  # for which a busy endpoint keeps its addresses


class ForbiddenAddressError(LexstreamError):
    """A webhook that must be public leads elsewhere."""


class EndpointReply(NamedTuple):
    """How a POST ended."""

    account: str  # a sentence for operators, which never quotes the URL
    status: int | None = None
    retry_after: float = 0
    was_reached: bool = True


def check_address(url: str, allowed: Networks) -> None:
    """For a URL that is about to be saved. A name that does not resolve yet is checked at each connection."""
    try:
        with suppress(OSError):
            _require_public(_resolve(httpx.URL(url)), allowed)
    except (httpx.InvalidURL, UnicodeError):
        raise ForbiddenAddressError("The webhook's URL has no valid host.") from None


def _resolve(url: httpx.URL) -> list[str]:
    host = url.raw_host.decode("ascii")
    with suppress(ValueError):
        return [str(ip_address(host))]
    with suppress(OSError):  # such as 2130706433 or 0x7f.1
        return [socket.inet_ntoa(socket.inet_aton(host))]
    found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(address[0]) for *_, address in found))


def _require_public(addresses: list[str], allowed: Networks) -> None:
    for address in map(_unwrapped, addresses):
        is_unicast = address in GLOBAL_UNICAST if address.version == 6 else not address.is_multicast
        if not (is_unicast and address.is_global) and not any(address in each for each in allowed):
            raise ForbiddenAddressError(
                f"The webhook's URL leads to {address}, which is not a public address. "
                "The setting webhooks.allowed_networks can allow it."
            )


def _unwrapped(spelt: str) -> IPv4Address | IPv6Address:
    """An IPv6 address may stand for an IPv4 one."""
    address = ip_address(spelt)
    if isinstance(address, IPv4Address):
        return address
    if address in NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


class Endpoint:
    """The connections to one webhook. It connects to the very addresses that it has looked up and checked."""

    def __init__(self, subscription: Subscription, trust: ssl.SSLContext, allowed: Networks | None) -> None:
        """It must be public or within `allowed`. With None, it may be anywhere."""
        assert subscription.url
        self.subscription, self.url = subscription, subscription.url.get_secret_value()
        self.trust, self.allowed = trust, allowed
        self._client: httpx.AsyncClient | None = None
        self._is_proxied = False
        self._addresses: list[str] = []
        self._addresses_expire = 0.0
        self._looking_up = anyio.Lock()

    async def post(self, event_id: str, message: bytes) -> EndpointReply:
        seconds = self.subscription.timeout_seconds
        # httpx's timeouts bound each read, which a reply that trickles never exceeds.
        deadline = anyio.current_time() + seconds
        try:
            response = await self._send(event_id, message, deadline)
        except ForbiddenAddressError as error:
            return EndpointReply(str(error), was_reached=False)
        except TimeoutError:
            return EndpointReply(f"It gave no answer within {seconds:g} seconds.")
        except (httpx.HTTPError, httpx.InvalidURL, OSError, UnicodeError) as error:
            was_reached = isinstance(error, httpx.ReadError | httpx.WriteError | httpx.RemoteProtocolError)
            cause = f"{type(error).__name__}: {error}".rstrip(".: ")
            return EndpointReply(f"{cause[:300]}.", was_reached=was_reached)
        await _discard_body(response)
        ending = ", and no redirect is followed." if response.is_redirect else "."
        retry_after = asked_delay(response.headers.get("retry-after", ""))
        return EndpointReply(f"It answered {response.status_code}{ending}", response.status_code, retry_after)

    async def close(self) -> None:
        """The next post connects again."""
        client, self._client, self._addresses_expire = self._client, None, 0
        if client:
            await client.aclose()

    async def _send(self, event_id: str, message: bytes, deadline: float) -> httpx.Response:
        url, client = httpx.URL(self.url), self._opened()
        headers = signed_headers(self.subscription.signing_keys, event_id, message)
        headers["host"] = url.netloc.decode("ascii")
        hosts = [url.host] if self._is_proxied else await self._look_up(url, deadline)
        while True:
            host = hosts.pop(0)
            # An address that swallows packets must leave time for the others.
            to_connect = 0.9 * (deadline - anyio.current_time()) / (len(hosts) + 1)
            request = client.build_request(
                "POST",
                url.copy_with(host=host),
                content=message,
                headers=headers,
                timeout=httpx.Timeout(None, connect=to_connect),
                extensions={} if self._is_proxied else {"sni_hostname": url.raw_host.decode("ascii")},
            )
            try:
                with anyio.fail_after(deadline - anyio.current_time()):
                    return await client.send(request, stream=True)
            except (httpx.ConnectError, httpx.ConnectTimeout):
                if not hosts:
                    raise
                self._addresses.sort(key=lambda address: address == host)

    def _opened(self) -> httpx.AsyncClient:
        if self._client is None:
            # A proxy would look the name up again, where nobody checks the answer.
            self._is_proxied = self.allowed is None and bool(getproxies())
            self._client = httpx.AsyncClient(
                verify=self.trust, trust_env=self._is_proxied, follow_redirects=False
            )
        return self._client

    async def _look_up(self, url: httpx.URL, deadline: float) -> list[str]:
        """In a thread that no other webhook waits for."""
        with anyio.move_on_after(deadline - anyio.current_time()):
            async with self._looking_up:
                if time.monotonic() >= self._addresses_expire:
                    found = await anyio.to_thread.run_sync(
                        _resolve, url, abandon_on_cancel=True, limiter=anyio.CapacityLimiter(1)
                    )
                    if self.allowed is not None:
                        _require_public(found, self.allowed)
                    self._addresses, self._addresses_expire = found, time.monotonic() + LOOKUP_SECONDS
                return list(self._addresses)
        raise httpx.ConnectTimeout("Its name was not resolved in time")


async def _discard_body(response: httpx.Response) -> None:
    with anyio.move_on_after(BODY_SECONDS), suppress(httpx.HTTPError):
        async for _ in response.aiter_raw():
            if response.num_bytes_downloaded > BODY_BYTES:
                break
    await response.aclose()


def signed_headers(keys: list[bytes], event_id: str, body: bytes) -> dict[str, str]:
    now = str(int(time.time()))
    digests = (hmac.digest(key, f"{event_id}.{now}.".encode() + body, "sha256") for key in keys)
    return {
        "content-type": "application/json",
        "user-agent": "lexstream",
        "webhook-id": event_id,
        "webhook-timestamp": now,
        "webhook-signature": " ".join(f"v1,{base64.b64encode(digest).decode()}" for digest in digests),
    }
