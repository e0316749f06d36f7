"""Text that came from users or the web."""

import unicodedata


def tidy_name(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(name.split()))


def printable(text: str) -> str:
    """Replace the control characters with which text from the web could steer a terminal."""
    return "".join(char if char.isprintable() or char == "\n" else " " for char in text)
