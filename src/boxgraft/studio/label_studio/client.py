"""Requests to the one Label Studio server that the user named. Nothing is fetched from any other."""

import json
import ssl
import time
from typing import Any

import httpx

from boxgraft.errors import BoxgraftError
from boxgraft.studio.guard import MOST_BYTES

KEY_VARIABLE = "LABEL_STUDIO_API_KEY"
ACCESS_SECONDS = 60
"""An access token is used for this long. Label Studio's last five minutes."""


class Client:
    """`key` is a personal access token or a legacy one."""

    def __init__(self, url: str, key: str | None) -> None:
        self.url = _parsed(url.rstrip("/") + "/")
        if self.url.scheme not in ("http", "https") or not self.url.host or self.url.userinfo:
            raise BoxgraftError("--label-studio takes its address, such as http://localhost:8080")
        if not (key and key.isascii() and key.isprintable()):
            raise BoxgraftError(f"set {KEY_VARIABLE} to a token from Label Studio's Account & Settings")
        self._key, self._access = key.strip(), (0.0, "")
        # A proxy from the environment would get the token too.
        self._http = httpx.Client(timeout=30, trust_env=False, verify=ssl.create_default_context())

    def close(self) -> None:
        self._http.close()

    def image(self, reference: str) -> bytes:
        """A task's image: an upload or a local file, by its path or its whole address."""
        url = self.url.join(_parsed(reference))
        if (url.scheme, url.netloc, url.userinfo) != (self.url.scheme, self.url.netloc, b""):
            raise BoxgraftError(
                f"images are fetched only from {self.url}, and this is elsewhere: {reference[:200]!r}"
            )
        return self._request("GET", url, headers=self._credentials())

    def get(self, path: str) -> Any:
        return self._json(self._request("GET", self.url.join(path), headers=self._credentials()))

    def post(self, path: str, body: object) -> None:
        self._request("POST", self.url.join(path), headers=self._credentials(), json=body)

    def _credentials(self) -> dict[str, str]:
        if self._key.count(".") != 2:  # A personal token is a JWT, to be traded for a short-lived one.
            return {"Authorization": f"Token {self._key}"}
        if time.monotonic() >= self._access[0]:
            answer = self._request("POST", self.url.join("api/token/refresh/"), json={"refresh": self._key})
            self._access = time.monotonic() + ACCESS_SECONDS, self._json(answer)["access"]
        return {"Authorization": f"Bearer {self._access[1]}"}

    def _request(self, method: str, url: httpx.URL, **arguments: Any) -> bytes:
        """A redirect is a failure, as it may lead anywhere."""
        content = bytearray()
        try:
            with self._http.stream(method, url, **arguments) as response:
                if not response.is_success:
                    hint = f"; check {KEY_VARIABLE}" * (response.status_code in (401, 403))
                    raise BoxgraftError(
                        f"Label Studio answered {response.status_code} for {url.path!r}{hint}"
                    )
                for chunk in response.iter_bytes():
                    content += chunk
                    if len(content) > MOST_BYTES:
                        raise BoxgraftError(f"{url.path!r} is over the limit of {MOST_BYTES // 2**20} MiB")
        except httpx.HTTPError as error:
            raise BoxgraftError(f"can't reach Label Studio at {self.url}: {error}") from error
        return bytes(content)

    def _json(self, content: bytes) -> Any:
        try:
            return json.loads(content)
        except ValueError:
            raise BoxgraftError(f"{self.url} does not answer as Label Studio does") from None


def _parsed(address: str) -> httpx.URL:
    try:
        return httpx.URL(address)
    except httpx.InvalidURL, UnicodeError:
        raise BoxgraftError(f"{address[:200]!r} is not an address") from None
