"""How fast one host is asked, and when it is left alone."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from webface.crawler.web.messages import NotFetchedError
from webface.crawler.web.pauses import LONGEST_WAIT, WIKIMEDIA, WIKIMEDIA_BYTES_A_SECOND, Pauses, back_off
from webface.reasons import Reason

_AT_ONCE, _WIKIMEDIA_AT_ONCE = 4, 2
_MOST_SLOW_DOWNS = 5  # in a row, each after we had waited as asked
_MOST_SILENCES = 20  # addresses in a row that gave no whole answer


class Pace:
    def __init__(self, host: str, pauses: Pauses) -> None:
        self._host, self._pauses = host, pauses
        self._places = asyncio.Semaphore(_WIKIMEDIA_AT_ONCE if host == WIKIMEDIA else _AT_ONCE)
        self._queue = asyncio.Lock()
        self._last_start = self._link_free = -float("inf")
        self._pause_ends = time.monotonic() + pauses.left(host)
        self._slow_downs = self._silences = 0
        self._closed: NotFetchedError | None = None

    @asynccontextmanager
    async def turn(self, delay: float) -> AsyncIterator[None]:
        """Wait until a request may go, at least `delay` after the last."""
        async with self._places:
            async with self._queue:
                while (wait := self._wait(delay)) > 0:
                    await asyncio.sleep(wait)
                self._last_start = time.monotonic()
            yield

    def answered(self, size: int) -> None:
        self._silences = 0
        if time.monotonic() >= self._pause_ends:
            self._slow_downs = 0
        if self._host == WIKIMEDIA:
            self._link_free = max(self._link_free, time.monotonic()) + size / WIKIMEDIA_BYTES_A_SECOND

    def slow_down(self, seconds: float | None) -> None:
        self._slow_downs += time.monotonic() >= self._pause_ends  # requests already on their way count once
        seconds = max(seconds or 0, back_off(self._slow_downs))
        self._pause_ends = max(self._pause_ends, time.monotonic() + seconds)
        self._pauses.add(self._host, seconds)
        if self._slow_downs >= _MOST_SLOW_DOWNS:
            self.close(NotFetchedError(Reason.UNREACHABLE, f"{self._host} keeps asking us to slow down"))

    def stayed_silent(self) -> None:
        self._silences += 1
        if self._silences >= _MOST_SILENCES:
            self.close(NotFetchedError(Reason.UNREACHABLE, f"{self._host} has stopped answering"))

    def close(self, why: NotFetchedError) -> None:
        """Ask this host for nothing more in this run."""
        self._closed = self._closed or why.again()

    def _wait(self, delay: float) -> float:
        if self._closed:
            raise self._closed.again()
        now = time.monotonic()
        if (pause := self._pause_ends - now) > LONGEST_WAIT:
            raise NotFetchedError(
                Reason.UNREACHABLE, f"{self._host} asks us to wait {pause / 60:,.0f} minutes"
            )
        return max(self._pause_ends, self._last_start + delay, self._link_free) - now
