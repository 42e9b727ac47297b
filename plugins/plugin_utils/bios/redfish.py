# SPDX-License-Identifier: GPL-3.0-or-later
"""Requests to one BMC, from the controller, so that its password never travels to a host or into a module's log."""

from __future__ import annotations

import base64
import gzip
import http.client
import io
import json
import os
import ssl
import time
import zlib
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.error import HTTPError, URLError
from urllib.parse import quote, urljoin, urlsplit

from ansible.module_utils.urls import ConnectionError as UrlsError
from ansible.module_utils.urls import open_url

from ...module_utils.errors import EpycError
from ..settings.resolve import Settings

ROOT = "/redfish/v1/"
# The statuses with which BMCs answer for a resource that they lack.
NO_SUCH_RESOURCE = (404, 405, 501)
# The largest attribute registries have a few megabytes.
MAX_REPLY = 32 << 20
_ATTEMPTS = 4
_LONGEST_PAUSE = 30
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_REDIRECTS = (301, 302, 307, 308)
_HINTS = {
    401: "check epyc_bmc_username and epyc_bmc_password",
    403: "the account may lack the right to configure the BIOS, or the BMC a licence",
    503: "the BMC stays busy, as it is while the machine starts; run again later",
}


class HttpError(EpycError):
    """The BMC answered with an error."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Unauthorized(HttpError):
    """No further request may follow, or the account could be locked out."""


class Reply(NamedTuple):
    body: dict[str, Any]
    etag: str | None


def lookup(value: Any, *keys: str, kind: type = str) -> Any:
    """The entry under `keys` if it is a `kind`, and else an empty one: no reply's shape can be relied on."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, kind) else kind()


def link(value: Any, *keys: str) -> str:
    """The path that the reference under `keys` points to; empty if there is none."""
    return str(lookup(value, *keys, "@odata.id"))


def members(collection: Reply | None) -> list[str]:
    return list(filter(None, map(link, lookup(collection and collection.body, "Members", kind=list))))


def resource_id(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2]


@dataclass
class Bmc:
    origin: str
    username: str
    password: str = field(repr=False)
    validate_certs: bool = True
    ca_path: str | None = None
    timeout: int = 60

    @classmethod
    def from_settings(cls, settings: Settings) -> Bmc:
        address, username, password = settings["bmc_address"], settings["bmc_username"], settings["bmc_password"]
        if address is None or username is None or password is None:
            given = {"address": address, "username": username, "password": password}
            missing = [f"epyc_bmc_{name}" for name, value in given.items() if value is None]
            raise EpycError(f"the BIOS is reached through the BMC; set {' and '.join(missing)}")
        ca_path = settings["bmc_ca_path"] and os.path.abspath(os.path.expanduser(settings["bmc_ca_path"]))
        if ca_path and not os.path.exists(ca_path):
            raise EpycError(f"epyc_bmc_ca_path: there is no {ca_path} on the controller")
        origin, checks = _origin(address), settings["bmc_validate_certs"]
        return cls(origin, username, password, checks, ca_path, settings["bmc_timeout"])

    @property
    def is_loopback(self) -> bool:
        return urlsplit(self.origin).hostname in _LOOPBACK

    def get(self, path: str) -> Reply:
        data, etag = self._exchange("GET", path)
        try:
            # HPE serves its registries compressed, whatever was asked for.
            text = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_REPLY) if data[:2] == b"\x1f\x8b" else data
            body = json.loads(text)
        except (ValueError, OSError, EOFError, RecursionError, zlib.error):
            body = None
        if not isinstance(body, dict):
            raise EpycError(f"the reply of {self.origin} to GET {path} is not a JSON object; is this a Redfish BMC?")
        return Reply(body, etag or lookup(body, "@odata.etag") or None)

    def find(self, path: str) -> Reply | None:
        """A resource that not every BMC has."""
        try:
            return self.get(path) if path else None
        except HttpError as error:
            if error.status not in NO_SUCH_RESOURCE:
                raise
            return None

    def send(self, method: str, path: str, body: dict[str, Any], if_match: str | None = None) -> None:
        headers = {"Content-Type": "application/json", **({"If-Match": if_match} if if_match else {})}
        self._exchange(method, path, json.dumps(body), headers)

    def _exchange(
        self, method: str, path: str, data: str | None = None, headers: dict[str, str] | None = None
    ) -> tuple[bytes, str | None]:
        url, attempt = self._url(path), 0
        while True:
            attempt += 1
            try:
                return self._open(method, url, data, headers or {})
            except HTTPError as error:
                if attempt == _ATTEMPTS or error.code not in (503, *_REDIRECTS):
                    raise self._http_error(method, path, error) from None
                if error.code == 503:
                    asked = error.headers.get("Retry-After", "")
                    time.sleep(min(int(asked), _LONGEST_PAUSE) if asked.isdecimal() else 2**attempt)
                else:
                    url = self._url(urljoin(url, error.headers.get("Location", "")))
            except (OSError, UrlsError, http.client.HTTPException, ValueError, EOFError, zlib.error) as error:
                raise EpycError(self._masked(f"{method} {self.origin}{path}: {self._cause(error)}")) from None

    def _open(self, method: str, url: str, data: str | None, headers: dict[str, str]) -> tuple[bytes, str | None]:
        common = {"Accept": "application/json", "OData-Version": "4.0", "Authorization": f"Basic {self._token}"}
        with open_url(
            url,
            data=data,
            method=method,
            headers={**common, **headers},
            timeout=self.timeout,
            validate_certs=self.validate_certs,
            ca_path=self.ca_path,
            # Followed here instead, so that the password goes to no other server.
            follow_redirects="none",
            use_proxy=not self.is_loopback,
            use_netrc=False,
            decompress=False,
        ) as response:
            body = response.read(MAX_REPLY + 1)
            if len(body) > MAX_REPLY:
                raise EpycError(f"the reply from {url} is past the limit of {MAX_REPLY >> 20} MiB")
            return body, response.headers.get("ETag")

    def _url(self, link: str) -> str:
        path = link.removeprefix(self.origin)
        if not path.startswith("/"):
            raise EpycError(
                self._masked(f"{self.origin} points to {link[:200]!r}, which is elsewhere; check epyc_bmc_address")
            )
        return self.origin + quote(path, safe="/%:?=&$*()@,;+!~#")

    def _cause(self, error: Exception) -> str:
        reason = error.reason if isinstance(error, URLError) else error
        if isinstance(reason, ssl.SSLCertVerificationError):
            return (
                f"its certificate is not trusted ({reason.verify_message}); "
                "name its CA in epyc_bmc_ca_path, or set epyc_bmc_validate_certs to false"
            )
        if isinstance(reason, TimeoutError):
            return f"no answer within {self.timeout} s; check the BMC, or raise epyc_bmc_timeout"
        if isinstance(reason, http.client.HTTPException):
            return f"the reply is malformed or cut short ({type(reason).__name__})"
        return f"{getattr(reason, 'strerror', None) or reason}; check epyc_bmc_address"

    def _http_error(self, method: str, path: str, error: HTTPError) -> HttpError:
        try:
            body = json.loads(error.read(65536))
        except (ValueError, OSError, RecursionError, http.client.HTTPException):
            body = {}
        entries = lookup(body, "error", "@Message.ExtendedInfo", kind=list)[:3]
        said = "; ".join(filter(None, (lookup(entry, "Message") or lookup(entry, "MessageId") for entry in entries)))
        said = self._masked(said or lookup(body, "error", "message"))[:500]
        message = f"{method} {self.origin}{path}: HTTP {error.code}" + (f" ({said})" if said else "")
        kind = Unauthorized if error.code == 401 else HttpError
        return kind(message + (f"; {_HINTS[error.code]}" if error.code in _HINTS else ""), error.code)

    def _masked(self, text: str) -> str:
        """Some BMCs repeat a request in their complaint."""
        return text.replace(self._token, "********").replace(self.password, "********")

    @property
    def _token(self) -> str:
        return base64.b64encode(f"{self.username}:{self.password}".encode()).decode()


def _origin(address: str) -> str:
    if "@" in address:
        raise EpycError("epyc_bmc_address holds an account; give it in epyc_bmc_username and epyc_bmc_password")
    is_bare_ipv6 = address.count(":") > 1 and not set("[/") & set(address)
    try:
        parts = urlsplit(address if "://" in address else f"https://{f'[{address}]' if is_bare_ipv6 else address}")
        is_whole = parts.hostname and parts.port != 0 and " " not in parts.netloc
    except ValueError:
        is_whole = False
    if not is_whole or parts.scheme not in ("https", "http"):
        raise EpycError("epyc_bmc_address must be a host name or address, such as bmc1.example.org or 192.0.2.7:8443")
    if parts.scheme == "http" and parts.hostname not in _LOOPBACK:
        raise EpycError("epyc_bmc_address uses http, which would send the password in the clear; use https")
    return f"{parts.scheme}://{parts.netloc}"
