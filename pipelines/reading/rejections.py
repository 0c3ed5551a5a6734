"""The rejections that several formats share. docs/sending-documents.md lists every code."""

from lexstream.pipelines.errors import RejectedError
from lexstream.schemas.documents import Limits

SUPPORTED = "HTML, XHTML, XML, PDF, TIFF, PNG, JPEG, Word, .odt, RTF, an e-mail, JSON, Markdown or plain text"


def check_limit(limits: Limits, name: str, amount: int) -> None:
    most = getattr(limits, name)
    if amount > most:
        raise RejectedError("too_large", f"The document is past the limit `{name}`, which is {most:,}.")


def unsupported(what: str) -> RejectedError:
    return RejectedError("unsupported_format", f"The file is {what}. Send the document as {SUPPORTED}.")


def corrupt(what: str, cause: object) -> RejectedError:
    return RejectedError("corrupt", f"The {what} is truncated or damaged: {str(cause).rstrip('.')}.")


def metadata_only(what: str) -> RejectedError:
    return RejectedError("metadata_only", f"The file is {what}. It holds only metadata, not an act's text.")


def encrypted(what: str) -> RejectedError:
    return RejectedError("encrypted", f"The {what} is encrypted. Send it without a password or encryption.")
