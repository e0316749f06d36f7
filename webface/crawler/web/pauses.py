"""The pauses that hosts have asked for. They are kept in the workspace, so that a new run keeps them too."""

import json
import time
from dataclasses import dataclass
from datetime import UTC
from email.utils import parsedate_to_datetime
from pathlib import Path

from webface.files import write_whole

LONGEST_WAIT = 300.0  # seconds; a host that asks for more is left for a later run
WIKIMEDIA = "Wikimedia"  # its limits count across all its hosts
WIKIMEDIA_BYTES_A_SECOND = 25e6 / 8


@dataclass(frozen=True)
class Pauses:
    workspace: Path

    def left(self, host: str) -> float:
        """Seconds."""
        return max(self._ends().get(host, 0.0) - time.time(), 0.0)

    def add(self, host: str, seconds: float) -> None:
        ends = {name: end for name, end in self._ends().items() if end > time.time()}
        ends[host] = max(ends.get(host, 0.0), time.time() + seconds)
        write_whole(self._file, json.dumps(ends).encode())

    def _ends(self) -> dict[str, float]:
        return json.loads(self._file.read_bytes()) if self._file.exists() else {}

    @property
    def _file(self) -> Path:
        return self.workspace / "cache" / "pauses.json"


def retry_after(header: str | None) -> float | None:
    """The seconds that a Retry-After header asks for, whether it gives them or a date."""
    if not header:
        return None
    if header.strip().replace(".", "", 1).isdecimal():
        return min(float(header), 1e9)
    try:
        when = parsedate_to_datetime(header)
    except (ValueError, OverflowError):
        return None
    return max(when.replace(tzinfo=when.tzinfo or UTC).timestamp() - time.time(), 0.0)


def back_off(failures: int) -> float:
    """Seconds to wait after so many failures in a row: 1, 2, 4, ..."""
    return 2.0 ** (failures - 1)
