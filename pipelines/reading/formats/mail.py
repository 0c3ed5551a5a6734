"""An e-mail with its attachments, or a page that a browser saved in the same form (MHTML).

The longest text leads and gives the title and CELEX number, so that a covering note does not hide the act.
"""

import re
from dataclasses import replace

from lexstream.pipelines.errors import RejectedError
from lexstream.pipelines.reading.formats import wrappers
from lexstream.pipelines.reading.mime import MimePart
from lexstream.pipelines.reading.rejections import check_limit, corrupt, encrypted, unsupported
from lexstream.pipelines.reading.source import Draft, Source
from lexstream.schemas.documents import Notice

COVERING_NOTE_CHARACTERS = 2_000
MAX_NESTING = 20
_BODY_KINDS = ("text/plain", "text/html")
_NO_DOCUMENT = re.compile(r".*(?:-signature|pgp-keys|vcard|calendar|delivery-status|applefile)|text/css")
_WHOLE_PAGE = re.compile(rb"\W{0,100}?<\0?(?:[!?]|h\0?t)", re.IGNORECASE)
_MAILBOX_LINE = re.compile(rb"\nFrom \S+ +\w{3} \w{3} [ \d]\d \d\d:")
_BEFORE_HEADERS = re.compile(rb"(?:\xef\xbb\xbf)?\s*")


def read(source: Source) -> Draft:
    check_limit(source.limits, "object_bytes", len(source.data))
    wrappers.count_unpacked(source, len(source.data))
    message = MimePart.parse(_message(source))
    if message.kind == "multipart/related" and not any(map(message.headers.get, ("To", "Received"))):
        return _saved_page(source, message)
    contents = _Contents(source)
    contents.add(message)
    return contents.draft(message.subject)


def _message(source: Source) -> memoryview:
    is_resaved = source.data.startswith((b"\xff\xfe", b"\xfe\xff")) or b"\n" not in source.data
    data = source.open().read().encode() if is_resaved else source.data
    if data.startswith(b"From ") and _MAILBOX_LINE.search(data):
        raise unsupported("a mailbox of several e-mails")
    blank = _BEFORE_HEADERS.match(data)
    return memoryview(data)[blank.end() if blank else 0 :]


def _saved_page(source: Source, archive: MimePart) -> Draft:
    if (page := next(archive.children(), None)) is None:
        raise corrupt("web archive", "it holds no page")
    if page.kind.startswith("multipart/"):  # an e-mail that was never addressed
        (contents := _Contents(source)).add(archive)
        return contents.draft(archive.subject)
    return wrappers.read_inside(source, page.content(), page.charset)


class _Contents:
    """The texts of one e-mail, gathered from its tree of parts."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.bodies: list[Draft] = []
        self.attachments: list[Draft] = []
        self.warnings: list[Notice] = []
        self.failure: RejectedError | None = None

    def add(self, part: MimePart, depth: int = 0) -> None:
        if part.kind == "multipart/encrypted":
            raise encrypted("e-mail")
        if part.kind == "multipart/signed":
            self.warnings.append(wrappers.UNCHECKED_SIGNATURE)
        if not part.kind.startswith("multipart/"):
            self._add_file(part)
            return
        if depth > MAX_NESTING:
            raise RejectedError("too_large", f"The e-mail is past the limit of {MAX_NESTING} nested parts.")
        for child in self._shown_children(part):
            self.add(child, depth + 1)

    def _shown_children(self, part: MimePart) -> list[MimePart]:
        children = []
        for child in part.children():
            wrappers.count_file(self.source)
            if not _NO_DOCUMENT.fullmatch(child.kind):
                children.append(child)
        if part.kind == "multipart/alternative":
            return children[-1:]  # the richest form comes last, and its lines are not wrapped
        if part.kind == "multipart/related":
            return children[:1] + [child for child in children[1:] if not child.kind.startswith("image/")]
        return children

    def _add_file(self, part: MimePart) -> None:
        is_attached = part.headers.get_content_disposition() == "attachment"
        is_picture = part.kind.startswith("image/")
        if is_picture and not is_attached and "Content-ID" in part.headers:
            return  # a logo in the body
        is_body = part.kind in _BODY_KINDS and not is_attached and not part.file_name
        content = part.content()
        if part.kind == "text/html" and not _WHOLE_PAGE.match(content):
            content = b"<div>" + content  # mail programs send fragments, which need not begin with a tag
        try:
            draft = wrappers.read_inside(self.source, content, part.charset)
        except RejectedError as error:
            if error.notice.code in ("too_large", "ocr_unavailable"):
                raise
            self._skip(part, error, is_picture)
        else:
            (self.bodies if is_body else self.attachments).append(draft)

    def _skip(self, part: MimePart, error: RejectedError, is_picture: bool) -> None:
        message = f"The e-mail's part {part.file_name[:100] or part.kind!r} was not read. {error}"
        self.warnings.append(Notice(code="attachment_not_read", message=message))
        if not is_picture:
            self.failure = self.failure or RejectedError(error.notice.code, message)

    def draft(self, subject: str) -> Draft:
        if subject and self.bodies:
            self.bodies[0].title = subject
        texts = [part for draft in self.attachments + self.bodies for part in (draft, *draft.enclosures)] or [
            Draft("", subject)
        ]
        main = max(texts, key=lambda draft: len(draft.text))
        has_attachment = any(draft.text.strip() for draft in self.attachments)
        if self.failure and not has_attachment and len(main.text) < COVERING_NOTE_CHARACTERS:
            raise self.failure  # "please find attached" must not be classified in the act's place
        warnings = self.warnings + [warning for draft in texts for warning in draft.warnings]
        return replace(
            main,
            enclosures=[replace(draft, enclosures=[]) for draft in texts if draft is not main],
            coverage=min(draft.coverage for draft in texts),
            warnings=list({warning.message: warning for warning in warnings}.values()),
        )
