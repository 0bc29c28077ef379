"""Who may use the server: programs on this machine, or else whoever has the key."""

import ipaddress
import os
import re
import secrets
from dataclasses import dataclass

from fastapi import Request

from parlai_kg.errors import KgError
from parlai_kg.flags import Flags, flag
from parlai_kg.serve.refusals import Refusal

KEY_VARIABLE = "PARLAI_KG_KEY"
PAGE = re.compile(r"/|/(static|web)/[\w.-]+")
"""The page's own files hold no data, and a browser cannot send the key for them."""


@dataclass(frozen=True)
class Access(Flags):
    key: str | None = flag(
        None,
        f"What clients must send as their API key. Unset, it is ${KEY_VARIABLE}; failing that, there is none on "
        "loopback, and a new random one on any other --host.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.key is not None and not re.fullmatch(r"[\w.~-]+", self.key, re.ASCII):  # It must fit in a link.
            raise KgError(f"--key and ${KEY_VARIABLE} take letters, digits and . _ ~ - only.")

    def on(self, address: str) -> Access:
        """With the key that a server bound to `address` needs."""
        fresh = None if is_loopback(address) else secrets.token_urlsafe(24)
        return Access(self.key or os.environ.get(KEY_VARIABLE) or fresh)

    def admit(self, request: Request) -> None:
        """No cookie holds the key, so another site cannot borrow it. With no key, other sites must be told apart."""
        headers, is_page = request.headers, PAGE.fullmatch(request.scope["path"])
        if self.key:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            right = scheme.lower() == "bearer" and secrets.compare_digest(given.strip().encode(), self.key.encode())
            if not (right or is_page):
                reason = "This server needs its key, sent as `Authorization: Bearer KEY`. It printed it at its start."
                raise Refusal(401, "invalid_api_key", reason)
            return
        host = headers.get("host", "").lower()
        if not is_loopback(re.sub(r":\d+$", "", host).strip("[]")):  # Another site's name, pointed at this machine.
            reason = "This server answers only to localhost. To reach it by another name, start it with --key."
            raise Refusal(403, "unknown_host", reason)
        from_elsewhere = headers.get("origin", f"http://{host}").lower() != f"http://{host}"
        if not is_page and (from_elsewhere or headers.get("sec-fetch-site") in ("cross-site", "same-site")):
            raise Refusal(403, "cross_site", "This server does not answer the pages of other sites.")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
