"""The `Fetcher`'s child: a Scrapy spider that answers the requests on its standard input."""

import asyncio
import os
import pickle
import sys
from collections.abc import AsyncIterator
from typing import Any

import scrapy
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.exceptions import DownloadCancelledError
from w3lib.encoding import http_content_type_encoding

from webface import __version__
from webface.crawler.fetcher import Answer, Ask, send
from webface.crawler.manners import Manners, NotFetchedError, reason_for_status
from webface.reasons import Reason
from webface.settings import Settings


class AnsweringSpider(scrapy.Spider):
    name = "webface"

    async def start(self) -> AsyncIterator[Any]:
        async with asyncio.TaskGroup() as tasks:
            while True:
                tasks.create_task(self._reply(await asyncio.to_thread(_receive)))
        yield  # Scrapy wants a generator; our requests go to the engine directly.

    async def _reply(self, ask: Ask) -> None:
        answer = await self._answer(ask)
        try:
            send(sys.stdout.buffer, answer)
        except BrokenPipeError:
            os._exit(0)

    async def _answer(self, ask: Ask) -> Answer:
        try:
            request = scrapy.Request(ask.url, meta={"ask": ask, "download_maxsize": ask.max_bytes})
            response = await self.crawler.engine.download_async(request)
        except NotFetchedError as error:
            return Answer(ask.id, reason=error.reason, detail=str(error))
        except DownloadCancelledError:
            return Answer(ask.id, reason=Reason.TOO_LARGE, detail=f"over {ask.max_bytes:,} bytes")
        except Exception as error:  # Every request gets an answer, whatever went wrong.
            return Answer(ask.id, reason=Reason.UNREACHABLE, detail=str(error) or type(error).__name__)
        if reason := reason_for_status(response.status):
            return Answer(ask.id, reason=reason, detail=f"HTTP {response.status}")
        content_type = (response.headers.get("Content-Type") or b"").decode("latin-1")
        return Answer(ask.id, response.url, response.body, http_content_type_encoding(content_type))


def _receive() -> Any:
    try:
        return pickle.load(sys.stdin.buffer)
    except EOFError:  # the parent has gone
        os._exit(0)


def _scrapy_settings(settings: Settings) -> dict[str, Any]:
    contact = f" ({settings.contact})" if settings.contact else ""
    return {
        "USER_AGENT": f"webface/{__version__}{contact} Scrapy/{scrapy.__version__}",
        "DOWNLOADER_MIDDLEWARES": {Manners: 700},  # sees answers before the retries and redirects do
        "WEBFACE_CRAWL_DELAY": settings.crawl_delay,
        "CONCURRENT_REQUESTS_PER_DOMAIN": 4,
        "DOWNLOAD_DELAY": 0,
        "DOWNLOAD_TIMEOUT": 120,
        "DOWNLOAD_VERIFY_CERTIFICATES": True,
        "RETRY_HTTP_CODES": [408, 500, 502, 503, 504],
        "COOKIES_ENABLED": False,
        "METAREFRESH_ENABLED": False,
        "EXTENSIONS_BASE": {},  # two of them listen on ports
        "LOG_ENABLED": False,
    }


if __name__ == "__main__":
    process = AsyncCrawlerProcess(_scrapy_settings(_receive()))
    process.crawl(AnsweringSpider)
    process.start()
