"""Tells one browser from another, by a cookie."""

import hashlib
import re
import secrets
from typing import NamedTuple, Self

from werkzeug.wrappers import Request, Response

# A page of its own gets the first. A frame in another site can have only the second.
_COOKIE, _FRAME_COOKIE = "heartcards", "heartcards_framed"
_OURS = re.compile(r"[\w-]{32}", re.ASCII)


class Browser(NamedTuple):
    cookie: str | None
    framed: bool

    @classmethod
    def of(cls, request: Request) -> Self:
        sent = (request.cookies.get(name, "") for name in (_COOKIE, _FRAME_COOKIE))
        destination, site = (request.headers.get(f"Sec-Fetch-{name}") for name in ("Dest", "Site"))
        # Our own script's requests come from a page that has already passed this check.
        framed = destination == "iframe" or (destination, site) == ("empty", "same-origin")
        return cls(next(filter(_OURS.fullmatch, sent), None), framed)

    @property
    def digest(self) -> str | None:
        return hashlib.sha256(self.cookie.encode()).hexdigest() if self.cookie else None

    def marked(self, response: Response, secure: bool) -> "Browser":
        """Sets the cookies. One that it has is kept, since other tabs' launches depend on it."""
        cookie = self.cookie or secrets.token_urlsafe(24)
        response.set_cookie(_COOKIE, cookie, httponly=True, samesite="Lax", secure=secure)
        response.set_cookie(_FRAME_COOKIE, cookie, httponly=True, samesite="None", partitioned=True)
        return Browser(cookie, self.framed)
