"""Run `webface` as a user does, and watch its time and memory."""

import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil

_WEBFACE = (sys.executable, "-m", "webface")


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: int  # resident memory, summed over all its processes


def seconds_for(*arguments: object) -> float:
    """Without watching its memory, which takes some of a core."""
    started = time.perf_counter()
    subprocess.run([*_WEBFACE, *map(str, arguments)], stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started


def webface(*arguments: object) -> Cost:
    started, peak = time.perf_counter(), 0
    process = psutil.Popen([*_WEBFACE, *map(str, arguments)], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(
                peak, sum(one.memory_info().rss for one in [process, *process.children(recursive=True)])
            )
        time.sleep(0.1)
    if process.returncode:
        raise SystemExit(f"webface {arguments[0]} failed")
    return Cost(time.perf_counter() - started, peak)
