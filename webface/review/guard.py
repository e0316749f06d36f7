"""Keep other sites and other accounts out. Any page in a browser, and any user, can reach loopback."""

import os
import re
from collections.abc import Awaitable, Callable
from pathlib import Path

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse

# Any port, since a tunnel may use another. A name that only resolves to loopback is a stranger's.
_OUR_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
_SOCKETS, _ESTABLISHED = (Path("/proc/net/tcp"), Path("/proc/net/tcp6")), "01"
_admitted: dict[int, object] = {}  # by the client's port
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",  # no face or name stays behind in the browser
}


async def guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
    if not _is_ours(request):
        response: Response = PlainTextResponse("Foreign Host or Origin.", 403)
    elif not _is_owners(request):
        response = PlainTextResponse("Only the account that started this page can open it.", 403)
    else:
        response = await answer(request)
    response.headers.update(_HEADERS)
    return response


def _is_owners(request: Request) -> bool:
    """It is looked up once for each connection, whose requests all carry the very same `client` object."""
    client = request.scope["client"]
    if _admitted.get(client[1]) is not client:
        if _is_another_account(client[1], request.scope["server"][1]):
            return False
        _admitted[client[1]] = client
    return True


def _is_another_account(their_port: int, our_port: int) -> bool:
    """Linux says who owns each socket. Other systems have no such table, and there nobody is turned away."""
    owners = set()
    for table in filter(Path.exists, _SOCKETS):
        for line in table.read_text().splitlines()[1:]:
            _, local, remote, state, _, _, _, owner, *_ = line.split()
            if (local[-4:], remote[-4:], state) == (f"{their_port:04X}", f"{our_port:04X}", _ESTABLISHED):
                owners.add(int(owner))
    return _SOCKETS[0].exists() and not (owners and owners <= {os.geteuid(), 0})


def _is_ours(request: Request) -> bool:
    host, site = request.headers.get("host", ""), request.headers.get("sec-fetch-site", "none")
    is_link_to_page = request.url.path == "/" and request.headers.get("sec-fetch-dest") == "document"
    return (
        bool(_OUR_HOST.fullmatch(host))
        and request.headers.get("origin") in (None, f"http://{host}")
        and (site in ("none", "same-origin") or is_link_to_page)
    )
