"""How the certificates of Redis and RabbitMQ are checked.

The settings are written into each address as `ssl_*` options, which redis-py and kombu both read. So an
address alone is enough to connect safely, and the options that it already has win.
"""

import re
import ssl
from pathlib import Path
from urllib.parse import parse_qsl, urlencode

from pydantic import field_validator

from lexstream.workers.settings.section import Section

BETWEEN_ADDRESSES = re.compile(r";(?=\w+://)")  # kombu takes several, to fail over between
UNTRUSTED = "CERTIFICATE_VERIFY_FAILED"
UNTRUSTED_FIX = (
    "Use a host name that the certificate has, and for a private CA set tls.ca_file. "
    "To connect without this check, set tls.verify = false."
)


class Tls(Section):
    ca_file: Path | None = None  # trusted besides the system's authorities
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
