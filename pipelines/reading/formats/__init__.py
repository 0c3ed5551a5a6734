"""The table of formats. A format is a module here with `read(source: Source) -> Draft`, and one line below.

The first pattern that matches decides. A module is imported only when a file needs it.
"""

import json
import re
from dataclasses import replace
from importlib import import_module

from lexstream.pipelines.errors import RejectedError
from lexstream.pipelines.reading.decoding import PICTURE
from lexstream.pipelines.reading.misreading import misreading_of
from lexstream.pipelines.reading.rejections import unsupported
from lexstream.pipelines.reading.source import Draft, Source
from lexstream.schemas.documents import Limits

BY_BYTES = {
    "gzip": re.compile(rb"\x1f\x8b"),
    "zip": re.compile(rb"PK(?:\x03\x04|\x05\x06)"),
    "doc": re.compile(rb"\xd0\xcf\x11\xe0"),
    "signed": re.compile(rb"0[\x00-\x84].{0,4}\x06\x09\*\x86H\x86\xf7\r\x01\x07", re.DOTALL),
    "image": PICTURE,
    "pdf": re.compile(  # print spoolers and gateways put bytes before the header
        rb"[\s\xef\xbb\xbf]{0,1024}%PDF-|(?:[^%]{0,8192}+%){1,20}?PDF-\d\.\d\s{1,9}(?:%|\d+ 0 obj)"
    ),
}
REFUSED = {
    "PostScript": re.compile(rb"%!PS"),
    "a GIF, WebP or HEIF picture": re.compile(rb"GIF8[79]a|RIFF....WEBP|....ftyp(?:hei|mif|avi)", re.DOTALL),
    "an archive other than zip or gzip": re.compile(rb"7z\xbc\xaf|Rar!\x1a|BZh\d1AY|\xfd7zXZ|\(\xb5/\xfd"),
}
_HTML_TAGS = (
    "html|head|body|meta|title|div|p|h[1-6]|table|span|article|section|main|pre"
    "|b|i|em|strong|font|center|br|hr|ol|ul|dl|blockquote|style|script|link"
)
_MAIL_HEADERS = r"""content-type:\s*\w+/|content-transfer-encoding:|mime-version:|message-id:\s*<|return-path:
    |received:\s*(?:from|by)\b|delivered-to:|dkim-signature:|arc-seal:|from:[^@\n]*@"""
_PROLOGUE = r"(?:<[?!][^>]*>\s*)*+"
BY_TEXT = {
    "rtf": re.compile(r"\{\\rtf"),
    "signed": re.compile(  # in base64, where the type of content falls in one of three ways
        r"-----BEGIN (?:PKCS ?#?7|CMS)|M[\w+/]{1,9}(?:GCSqGSIb3DQEH|YJKoZIhvcNAQc|BgkqhkiG9w0BB)"
    ),
    "mail": re.compile(
        rf"(?:From\ .*\n)?(?:[\w-]+:.*\n(?:[ \t].*\n)*+)*?(?:{_MAIL_HEADERS})"
        r".*(?:\n(?:[\w-]+:|[ \t]).*)*+(?:\n\n|\n?[\w-]*\Z)",
        re.IGNORECASE | re.VERBOSE,
    ),
    "docx": re.compile(r"(?:<\?[^>]*>\s*)*?<\?mso-application progid=.Word"),
    "odt": re.compile(rf"{_PROLOGUE}<office:document\s"),
    "akoma_ntoso": re.compile(r"(?:<[^<]*+){0,9}?<(?:\w+:)?akomaNtoso\b"),
    "formex": re.compile(
        r"(?:<[^<]*+){0,30}?<(?:BIB\.(?:INSTANCE|DOC|OJ)\b|ENACTING\.TERMS|[^<]*/schema/formex)"
    ),
    "gii": re.compile(rf"{_PROLOGUE}<(?:dokumente\b[^<]*<)?norm\b[^<]*<metadaten\b"),
    "clml": re.compile(
        rf"{_PROLOGUE}<(?:\w+:)?(?!HTML)[A-Z](?:[^>]*legislation\.gov\.uk/|(?:[^<]*+<){{1,30}}?Pnumber\b)"
    ),
    "uslm": re.compile(rf"{_PROLOGUE}<(?!html)\w[^>]*(?:gpo\.gov/xml|house\.gov/schemas)/uslm"),
    "html": re.compile(
        rf"(?:<[?!].*?)?<(?:!doctype html|html)\b|(?:<\?xml[^>]*>\s*|<!--[^>]*>\s*)*+<(?:{_HTML_TAGS})[\s>]",
        re.DOTALL | re.IGNORECASE,
    ),
    "other_xml": re.compile(r"<(?:\?xml|!DOCTYPE|[A-Za-z][\w.:-]*(?:\s+[\w:]+=|>\s*<|>[^<]*</))"),
    "json_document": re.compile(r'(?:(?:```|//).*\n)*+(?:\{\s*["}]|\[\s*(?:\{\s*"|\[\s*\[))'),
    "markdown": re.compile(r"---[ \t]*\n|(?:.*\n){0,40}?(?:#{1,6}[ \xa0]\S|={3,}\n|\*\*\w)"),
}
SHARED_MODULES = {  # these hold several formats, each as `read_NAME`
    "gzip": "archives",
    "zip": "archives",
    "pdf": "paged",
    "image": "paged",
    "plain": "plain",
    "markdown": "plain",
}
_CONTROL_BYTES = bytes([0, 1, *range(3, 8), *range(14, 26)])
BINARY_SHARE = 0.02  # random bytes have 7%


def read(source: Source) -> Draft:
    name = format_of(source)
    module = import_module(f"{__name__}.{SHARED_MODULES.get(name, name)}")
    reader = getattr(module, f"read_{name}" if name in SHARED_MODULES else "read")
    draft = reader(source)
    draft.format = draft.format or name
    return _mended(draft, "" if name in BY_BYTES else source.encoding)


def format_of(source: Source) -> str:
    for name, signature in BY_BYTES.items():
        if signature.match(source.data):
            return "mail" if name == "pdf" and _is_mail_around_pdf(source) else name
    for description, signature in REFUSED.items():
        if signature.match(source.data):
            raise unsupported(description)
    if _is_binary(source.head):
        raise unsupported("binary data of an unknown kind")
    return next((name for name, opening in BY_TEXT.items() if opening.match(source.head)), "plain")


def is_packed(data: bytes) -> bool:
    """Whether the file's size says little about how long it takes to read, as that of an archive or a PDF."""
    try:
        return format_of(Source(data, Limits())) in (*BY_BYTES, "mail")
    except RejectedError:
        return False


def _is_mail_around_pdf(source: Source) -> bool:
    return not source.data.startswith(b"%PDF") and BY_TEXT["mail"].match(source.head) is not None


def _mended(draft: Draft, encoding: str) -> Draft:
    """Undoes a wrong encoding. Cleaning comes later, since it drops characters that are needed for this."""
    misreading = misreading_of(draft.text, encoding)
    if misreading is None:
        return draft
    mend = misreading.mend
    text = mend(draft.text) if mend else draft.text
    if mend is None or misreading_of(text):
        raise RejectedError("garbled", misreading.message)
    return replace(
        draft,
        text=text,
        title=draft.title and mend(draft.title),
        metadata=json.loads(mend(json.dumps(draft.metadata, ensure_ascii=False))),
        article_openings=list(map(mend, draft.article_openings)),
    )


def _is_binary(head: str) -> bool:
    encoded = head.encode()
    controls = len(encoded) - len(encoded.translate(None, _CONTROL_BYTES))
    return controls > max(1, BINARY_SHARE * len(head))
