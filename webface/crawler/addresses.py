"""Web addresses, in one spelling."""

import ipaddress
from urllib.parse import urldefrag, urljoin, urlsplit

from w3lib.url import safe_url_string


def is_url(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def web_address(reference: str, base: str = "") -> str | None:
    """The absolute http(s) address that a link means, without its fragment. None for anything else."""
    try:
        url = urlsplit(safe_url_string(urldefrag(urljoin(base, reference.strip())).url))
    except ValueError:
        return None
    if url.scheme not in ("http", "https") or not url.hostname:
        return None
    return url._replace(path=url.path or "/").geturl()


def host_of(url: str) -> str:
    return urlsplit(url).hostname or ""


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
