"""Keep other sites out. Any page in the reviewer's browser can send requests to loopback."""

import re
from collections.abc import Awaitable, Callable

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse

# Any port, since a tunnel may use another. A name that only resolves to loopback is a stranger's.
_OUR_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",  # no face or name stays behind in the browser
}


async def guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
    response = (
        await answer(request) if _is_ours(request) else PlainTextResponse("Foreign Host or Origin.", 403)
    )
    response.headers.update(_HEADERS)
    return response


def _is_ours(request: Request) -> bool:
    host, site = request.headers.get("host", ""), request.headers.get("sec-fetch-site", "none")
    is_link_to_page = request.url.path == "/" and request.headers.get("sec-fetch-dest") == "document"
    return (
        bool(_OUR_HOST.fullmatch(host))
        and request.headers.get("origin") in (None, f"http://{host}")
        and (site in ("none", "same-origin") or is_link_to_page)
    )
