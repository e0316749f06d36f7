"""Downloads, done by Scrapy in a child process, since its reactor cannot start twice in one."""

import pickle
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from typing import IO

from webface.errors import WebfaceError
from webface.reasons import Reason
from webface.settings import Settings

_IN_HAND = 16  # requests


@dataclass(frozen=True)
class Ask:
    id: int
    url: str
    named_host: str  # the host that the user named, which alone may be a private one
    max_bytes: int
    stay_on_host: bool = False  # no redirect may leave the host of `url`


@dataclass(frozen=True)
class Answer:
    id: int
    url: str = ""  # after redirects
    body: bytes = b""
    encoding: str | None = None
    reason: Reason | None = None
    detail: str | None = None


def send(stream: IO[bytes], message: object) -> None:
    pickle.dump(message, stream)
    stream.flush()


class Fetcher(ExitStack):
    """Starts its child with the first request, and ends it on leaving the `with` block."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings = settings

    def fetch(self, asks: Iterable[Ask]) -> Iterator[Answer]:
        """Yield one answer for each request, as they come."""
        in_hand = 0
        try:
            for ask in asks:
                send(self._pipes[0], ask)
                in_hand += 1
                if in_hand == _IN_HAND:
                    yield pickle.load(self._pipes[1])
                    in_hand -= 1
            for _ in range(in_hand):
                yield pickle.load(self._pipes[1])
        except (BrokenPipeError, EOFError, pickle.UnpicklingError) as error:
            raise WebfaceError("The download process died. What it fetched is kept: run again.") from error

    @cached_property
    def _pipes(self) -> tuple[IO[bytes], IO[bytes]]:
        # In a session of its own, so that Ctrl-C reaches only us. It ends when its input does.
        command = [sys.executable, "-P", "-m", "webface.crawler.spider"]
        child = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
        )
        assert child.stdin
        assert child.stdout
        self.enter_context(child)
        self.callback(child.kill)
        send(child.stdin, self._settings)
        return child.stdin, child.stdout
