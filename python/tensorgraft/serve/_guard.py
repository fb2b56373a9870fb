"""Who may call."""

import hmac
import ipaddress
import re
from collections.abc import Mapping

from tensorgraft._errors import InvalidArgumentError
from tensorgraft.serve._refusals import RefusalError

_HOST = re.compile(r"(?:\[([^\]]+)\]|([^:]+))(?::\d+)?")


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.lower() == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


class Guard:
    def __init__(self, api_key: str | None) -> None:
        if api_key is not None and not re.fullmatch(r"[!-~]+", api_key):
            raise InvalidArgumentError("an API key must be printable ASCII with no spaces, and not empty")
        self._key = api_key

    @property
    def has_key(self) -> bool:
        return self._key is not None

    def check(self, headers: Mapping[str, str], client: str | None, is_public: bool) -> None:
        """`client` is its address, if it has one. What `is_public` needs no key."""
        # A page cannot stop its browser from sending these. A user who types an address gives "none".
        if "origin" in headers or headers.get("sec-fetch-site", "none") != "none":
            raise RefusalError(403, "a web page may not call this server")
        if self._key is None:
            # A page can make its own name resolve to this machine, and then it sends that name.
            host = _HOST.fullmatch(headers.get("host", "localhost"))
            if not host or not is_loopback(host[1] or host[2]) or (client and not is_loopback(client)):
                raise RefusalError(403, "a server that has no API key answers only on localhost")
        elif not is_public:
            scheme, _, key = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(
                key.strip().encode(), self._key.encode()
            ):
                message = "the API key is missing or wrong; send it as 'Authorization: Bearer KEY'"
                raise RefusalError(401, message, code="invalid_api_key")
