"""The photo store: each photo once, under its SHA-256."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from webface.files import write_whole


@dataclass(frozen=True)
class PhotoStore:
    root: Path

    def path(self, sha256: str) -> Path:
        return self.root / sha256[:2] / sha256

    def put(self, data: bytes) -> str:
        sha256 = hashlib.sha256(data).hexdigest()
        if not self.path(sha256).exists():
            write_whole(self.path(sha256), data)
        return sha256
