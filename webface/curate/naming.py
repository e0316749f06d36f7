"""The names of an export's folders and files: ASCII, safe on every file system, the same on every run."""

import hashlib
import re

from anyascii import anyascii

FOLDER = re.compile(r"[A-Za-z0-9_]+-[0-9a-f]{8}")
FILE = re.compile(r"[0-9a-f]{16}\.[a-z]{3,4}")


def face_file(subject_key: str, name: str, photo_sha256: str, suffix: str | None = None) -> str:
    """The hash of the id tells namesakes apart, and keeps a name like CON or .. from standing alone."""
    readable = "_".join(re.findall(r"[A-Za-z0-9]+", anyascii(name).replace("'", "")))[:60] or "subject"
    folder = f"{readable}-{hashlib.sha256(subject_key.encode()).hexdigest()[:8]}"
    return f"{folder}/{photo_sha256[:16]}.{suffix or 'jpg'}"
