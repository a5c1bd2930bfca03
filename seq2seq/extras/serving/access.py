"""Who may use the server: no page of another site, and nobody who lacks its key."""

from hmac import compare_digest

from fastapi import HTTPException, Request


def check_site(request: Request) -> None:
    """Refuse a `request` that a browser sends for a page of another site.

    Such a page could not read the answer, but could keep the server busy. Programs send neither
    header. `Sec-Fetch-Site` goes first, since it is still right behind a proxy that changes `Host`.
    """
    if site := request.headers.get("sec-fetch-site"):
        is_own = site in ("same-origin", "none")
    elif origin := request.headers.get("origin"):
        is_own = origin.partition("://")[2] == request.headers.get("host")
    else:
        is_own = True
    if not is_own:
        raise HTTPException(403, "This server takes no requests from the pages of other sites.")


def check_key(request: Request, given: object, key: str | None) -> None:
    """Refuse `request` unless it has the server's `key`, `given` in its fields or as a header."""
    if key is None:
        return
    bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
    if not compare_digest(str(given or bearer).encode(), key.encode()):
        raise HTTPException(403, "Invalid API key" if given or bearer else "Send a key as api_key.")
