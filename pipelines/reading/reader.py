"""From a file's bytes to a document."""

from pipelines.errors import NeedsOcrError, RejectedError
from pipelines.reading.ocr import Ocr
from pipelines.text.language import detect_language
from schemas.documents import Document
from schemas.limits import Limits

DEFAULT_LIMITS = Limits()


def read_document(
    data: bytes, limits: Limits = DEFAULT_LIMITS, *, ocr: Ocr | None = None, language: str | None = None
) -> Document:
    if len(data) > limits.object_bytes:
        raise RejectedError("too_large", f"The file is over the limit of {limits.object_bytes:,} bytes.")
    text = _text(data, ocr).strip()
    if not text:
        raise RejectedError("empty", "The file holds no text.")
    return Document(text=text, language=language or detect_language(text), title=text.split("\n")[0][:300])


def _text(data: bytes, ocr: Ocr | None) -> str:
    if data.startswith(b"%PDF"):
        import pypdfium2

        try:
            with pypdfium2.PdfDocument(data) as pdf:
                pages = [page.get_textpage().get_text_bounded() for page in pdf]
        except pypdfium2.PdfiumError as error:
            raise RejectedError("corrupt", f"The PDF is damaged: {error}") from error
        if sum(map(len, pages)) < 50 * len(pages):
            if ocr is None:
                raise NeedsOcrError("The PDF is scanned.")
            pages = ocr(data, range(len(pages)))
        return "\n".join(pages).replace("\r", "")
    if b"\0" in data:
        raise RejectedError("unsupported_format", "The file is binary, and in no supported format.")
    if data.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"<"):
        import lxml.html

        return "\n".join(filter(None, map(str.strip, lxml.html.fromstring(data).xpath("//body//text()"))))
    return data.decode("utf-8-sig", errors="replace")
