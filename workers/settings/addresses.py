"""Addresses of Redis, brokers and webhooks. No message here quotes one, since it may hold a password."""

import re
import ssl
from functools import partial
from pathlib import Path
from typing import Annotated
from urllib.parse import parse_qsl, urlencode, urlsplit

from pydantic import AfterValidator, SecretStr, field_validator

from lexstream.workers.settings.section import Section

REDIS_SCHEMES = ("redis://", "rediss://", "unix://")
BROKER_SCHEMES = (*REDIS_SCHEMES, "amqp://", "amqps://")
WEB_SCHEMES = ("https://", "http://")

BETWEEN_ADDRESSES = re.compile(r";(?=\w+://)")  # kombu takes several, to fail over between
UNTRUSTED = "CERTIFICATE_VERIFY_FAILED"
UNTRUSTED_FIX = (
    "Use a host name that the certificate has, and for a private CA set tls.ca_file. "
    "To connect without this check, set tls.verify = false."
)


def usable(schemes: tuple[str, ...], url: SecretStr) -> SecretStr:
    if url and not url.get_secret_value().startswith(schemes):
        raise ValueError(f"must start with one of {', '.join(schemes)}")
    try:
        _ = urlsplit(url.get_secret_value()).port
    except ValueError:
        raise ValueError("has no valid port; in a password, percent-encode / ? and #") from None
    if schemes == WEB_SCHEMES and not re.fullmatch(r"\w+://[^\s/?#]+\S*", url.get_secret_value()):
        raise ValueError("must name a host, and have no spaces")
    return url


RedisUrl = Annotated[SecretStr, AfterValidator(partial(usable, REDIS_SCHEMES))]
BrokerUrl = Annotated[SecretStr, AfterValidator(partial(usable, BROKER_SCHEMES))]


class Tls(Section):
    """How the certificates of `rediss://` and `amqps://` servers are checked.

    These keys are written into each address as `ssl_*` options, which redis-py and kombu both read.
    The options that an address already has win.
    """

    ca_file: Path | None = None  # A PEM file of private authorities, trusted besides the system's.
    # With `false`, connections are encrypted but any server is believed, and `doctor` warns.
    verify: bool = True

    def applied_to(self, url: str) -> str:
        return ";".join(map(self._with_options, BETWEEN_ADDRESSES.split(url)))

    def _with_options(self, url: str) -> str:
        address, _, query = url.partition("?")
        given = dict(parse_qsl(query))
        if address.startswith("amqp") and given.pop("ssl", ""):  # kombu's other way to ask for TLS
            address = address.replace("amqp://", "amqps://", 1)
        if not address.startswith(("rediss://", "amqps://")):
            return url
        options = {"ssl_cert_reqs": "required" if self.verify else "none", "ssl_check_hostname": "true"}
        options |= ({"ssl_ca_certs": str(self.ca_file)} if self.ca_file else {}) | given
        # Celery's manual writes CERT_REQUIRED, which redis-py does not know.
        options["ssl_cert_reqs"] = options["ssl_cert_reqs"].lower().removeprefix("cert_")
        return f"{address}?{urlencode(options, safe='/')}"

    @field_validator("ca_file")
    @classmethod
    def _holds_certificates(cls, file: Path | None) -> Path | None:
        if file is None:
            return None
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(file.expanduser())
        except ssl.SSLError:
            raise ValueError(f"{file} holds no certificate in PEM format") from None
        except OSError as error:
            raise ValueError(f"cannot read {file}: {error.strerror}") from None
        return file.expanduser().absolute()


def is_unverified(url: str) -> bool:
    """Of an address to which the settings have been applied."""
    return bool(re.search(r"[?&](ssl_cert_reqs=none|ssl_check_hostname=false)", url, re.IGNORECASE))


def explained(error: BaseException) -> str:
    """A client's error, with the settings that help if it is about a certificate."""
    return f"{error}. {UNTRUSTED_FIX}" if UNTRUSTED in str(error) else str(error)
