"""Keeps secrets out of text: any password in a URL, and the configured secrets wherever they stand."""

import os
import re
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

MASK = "***"
SECRET_VARIABLES = ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "HF_TOKEN")
SHORTEST_BARE_SECRET = 8  # masking `guest` in every word would garble the line and give the password away

IN_ANY_URL = re.compile(r"(://[^\s/:]*:)[^\s/]+(?=@)|([?&]password=)[^\s&'\"]+")
IN_OWN_URL = re.compile(r"://[^/:]*:(.+)@|[?&]password=([^&]+)")  # even with a slash or space unescaped


class Redactor:
    def __init__(self, secret_urls: Iterable[str]) -> None:
        self._secrets = sorted(set(_secrets(secret_urls)), key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            if len(secret) >= SHORTEST_BARE_SECRET:
                text = text.replace(secret, MASK)
            else:
                text = text.replace(f":{secret}@", f":{MASK}@")
        return IN_ANY_URL.sub(rf"\1\2{MASK}", text)


def _secrets(secret_urls: Iterable[str]) -> Iterator[str]:
    yield from filter(None, map(os.environ.get, SECRET_VARIABLES))
    for url in secret_urls:
        if url.startswith("http"):  # a saved search's address is itself the secret
            yield url
        for found in IN_OWN_URL.finditer(url):
            password = found[1] or found[2]
            yield from (password, unquote(password))
