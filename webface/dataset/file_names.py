"""The names of an export's folders and files: ASCII, safe on every file system, the same on every run."""

import hashlib
import re
import secrets
from functools import lru_cache

from anyascii import anyascii

MANIFEST = "manifest.csv"
CLASSES = "classes.csv"
EXCLUDED = "excluded.csv"
FINDINGS = "findings.csv"
ATTRIBUTION = "attribution.csv"
KEEP_LIST = "keep.txt"
EMBEDDINGS = "embeddings.npy"
DATASHEET_FILE = "DATASHEET.md"
CROISSANT = "croissant.json"

# Regular expressions for the name of a subject's folder, of a split, and of a crop.
FOLDER_PATTERN = r"(?:[A-Za-z0-9_]+-[0-9a-f]{8}|p[0-9a-f]{16})"
SPLIT_PATTERN = r"(?:train|val|test)"
CROP_PATTERN = r"[0-9a-f]{16}\.[a-z]{3,4}"


def new_alias() -> str:
    """Return an id for opaque releases. It is random, since anybody could compute the hash of a name."""
    return f"p{secrets.token_hex(8)}"


@lru_cache(maxsize=100_000)
def folder_name(subject_key: str, name: str) -> str:
    """Return the name of a subject's folder: their alias, or their name in ASCII and a hash of their key.

    The hash tells namesakes apart, and makes a name like CON or .. safe.
    """
    if subject_key == name and re.fullmatch(r"p[0-9a-f]{16}", name):
        return name
    readable = "_".join(re.findall(r"[A-Za-z0-9]+", anyascii(name).replace("'", "")))[:60] or "subject"
    return f"{readable}-{hashlib.sha256(subject_key.encode()).hexdigest()[:8]}"
