"""Access control: refusing cross-site requests, and checking the API key."""

from hmac import compare_digest

from fastapi import HTTPException, Request


def check_site(request: Request) -> None:
    """Refuse a `request` that a browser sends on behalf of another site's page.

    Such a page could not read the response, but it could keep the server busy. Clients other than
    browsers send neither header. `Sec-Fetch-Site` takes precedence over `Origin`, because it is
    still correct behind a proxy that changes `Host`.
    """
    if site := request.headers.get("sec-fetch-site"):
        is_same_origin = site in ("same-origin", "none")
    elif origin := request.headers.get("origin"):
        is_same_origin = origin.partition("://")[2] == request.headers.get("host")
    else:
        is_same_origin = True
    if not is_same_origin:
        raise HTTPException(403, "This server takes no requests from the pages of other sites.")


def check_key(request: Request, given: object, key: str | None) -> None:
    """Refuse `request` unless the server's `key` is `given` as a field or as a bearer token."""
    if key is None:
        return
    bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
    if not compare_digest(str(given or bearer).encode(), key.encode()):
        raise HTTPException(403, "Invalid API key" if given or bearer else "Send a key as api_key.")
