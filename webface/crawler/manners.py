"""What the crawler will not do. It is asked before every request, redirects and retries included."""

import asyncio
import ipaddress
import time
from collections import defaultdict
from typing import Self
from urllib.parse import urljoin

from protego import Protego
from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from webface.crawler.addresses import host_of, is_loopback, is_url
from webface.crawler.fetcher import Ask
from webface.reasons import Reason

_AGENT = "webface"
_ROBOTS_BYTES = 5_000_000


class NotFetchedError(IgnoreRequest):
    """Raised by `Manners`. The address is recorded with the reason, and the crawl goes on."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


def reason_for_status(status: int) -> Reason | None:
    if status in (200, 203):
        return None
    if status in (202, 401, 402, 403, 405, 429, 451):  # firewalls answer a robot with an empty 202
        return Reason.REFUSED
    return Reason.UNREACHABLE if status == 408 or status >= 500 else Reason.DEAD_LINK


def delay_for(host: str, setting: float, rules: Protego) -> float:
    return 0.0 if is_loopback(host) else max(setting, rules.crawl_delay(_AGENT) or 0.0)


class Manners:
    """A downloader middleware. Scrapy's own robots.txt one allows everything when that file fails to load."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._robots: dict[str, asyncio.Task[Protego]] = {}
        self._private: dict[str, bool] = {}
        self._turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._last_request: dict[str, float] = {}
        self._overloaded: set[str] = set()

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def process_request(self, request: Request) -> None:
        ask: Ask = request.meta["ask"]
        host, for_robots = host_of(request.url), request.meta.get("for_robots")
        if not is_url(request.url) or (ask.stay_on_host and not for_robots and host != host_of(ask.url)):
            raise NotFetchedError(Reason.BLOCKED_ADDRESS, f"redirected to {request.url}")
        if host != ask.named_host and await self._is_private(host):
            raise NotFetchedError(Reason.BLOCKED_ADDRESS, f"{host} is a local or private address")
        if for_robots:
            return

        robots_url = urljoin(request.url, "/robots.txt")
        if robots_url not in self._robots:
            self._robots[robots_url] = asyncio.create_task(self._read_robots(robots_url, ask))
        rules = await self._robots[robots_url]
        if not rules.can_fetch(request.url, _AGENT):
            raise NotFetchedError(Reason.ROBOTS, f"forbidden by {robots_url}")
        await self._wait_turn(host, delay_for(host, self._crawler.settings["WEBFACE_CRAWL_DELAY"], rules))

    def process_response(self, request: Request, response: Response) -> Response:
        if response.status == 429 or (response.status == 503 and "Retry-After" in response.headers):
            self._overloaded.add(host_of(request.url))
        return response

    async def _wait_turn(self, host: str, delay: float) -> None:
        async with self._turns[host]:
            if host not in self._overloaded:
                await asyncio.sleep(self._last_request.get(host, -delay) + delay - time.monotonic())
            if host in self._overloaded:
                raise NotFetchedError(Reason.UNREACHABLE, f"{host} asked us to slow down, so we stopped")
            self._last_request[host] = time.monotonic()

    async def _read_robots(self, url: str, ask: Ask) -> Protego:
        """As RFC 9309 says: no file allows everything, and a file that cannot be had allows nothing."""
        meta = {"ask": ask, "for_robots": True, "download_maxsize": _ROBOTS_BYTES}
        response = await self._crawler.engine.download_async(Request(url, meta=meta))
        self._last_request[host_of(url)] = time.monotonic()
        if response.status == 429 or response.status >= 500:
            raise NotFetchedError(Reason.UNREACHABLE, f"{url} gave HTTP {response.status}")
        return Protego.parse(response.body.decode("utf-8-sig", "replace") if response.status < 300 else "")

    async def _is_private(self, host: str) -> bool:
        if host not in self._private:
            try:
                found = await asyncio.get_running_loop().getaddrinfo(host, None)
            except OSError:
                return False  # the download will fail too, unless a proxy knows the name
            self._private[host] = not all(ipaddress.ip_address(entry[4][0]).is_global for entry in found)
        return self._private[host]
