"""Small files of every format, around texts that were written for these tests."""

import base64
import gzip
import io
import zipfile
import zlib
from pathlib import Path
from xml.sax.saxutils import escape

import pytest

from lexstream.pipelines.errors import RejectedError
from lexstream.pipelines.reading import decoding, read_document

ENGLISH = (
    "Regulation on the licensing of fishing vessels\n"
    "The Member States shall keep a register of the vessels which fish for cod in the Baltic Sea.\n"
    "The master of a vessel shall report the catch to the authority of the port before landing it."
)
GREEK = (
    "Ρύθμιση της αλιείας στις λίμνες\n"
    "Η άδεια αλιείας χορηγείται από την υπηρεσία του νομού και ισχύει για ένα έτος από την έκδοσή της.\n"
    "Οι παραβάτες των διατάξεων του παρόντος τιμωρούνται με πρόστιμο και με αφαίρεση της άδειας."
)
WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"


def rejection(data, *arguments, **options):
    with pytest.raises(RejectedError) as caught:
        read_document(data, *arguments, **options)
    return caught.value.notice


def paragraphs(text, opening="<p>", closing="</p>"):
    return "".join(f"{opening}{escape(line)}{closing}" for line in text.split("\n"))


def html(body, head=""):
    return f"<!DOCTYPE html><html><head>{head}</head><body>{body}</body></html>".encode()


def formex(body, root="ACT", place="0001"):
    return f"<{root}><BIB.INSTANCE><NO.SEQ>{place}</NO.SEQ></BIB.INSTANCE>{body}</{root}>".encode()


def akoma_ntoso(body):
    return (
        f'<akomaNtoso xmlns="http://docs.oasis-open.org/legaldocml/ns/akn/3.0">{body}</akomaNtoso>'.encode()
    )


def zipped(members, compression=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def docx(body, files=None, **parts):
    """`parts` are the contents of such parts as `numbering` and `styles`."""
    members = {
        f"word/{name}.xml": f'<w:{name} xmlns:w="{WORD}">{content}</w:{name}>'
        for name, content in {"document": f"<w:body>{body}</w:body>", **parts}.items()
    }
    return zipped(members | (files or {}))


def word_paragraphs(text):
    return paragraphs(text, "<w:p><w:r><w:t>", "</w:t></w:r></w:p>")


def docx_around(content, times=1):
    """A Word document that embeds a file as an `altChunk`."""
    relationships = '<Relationships><Relationship Id="c" Target="/word/Part%201.bin"/></Relationships>'
    files = {"word/_rels/document.xml.rels": relationships, "word/part 1.bin": content}
    return docx('<w:altChunk w:id="c"/>' * times, files)


def doc():
    """A short invented regulation with lists, a table and tracked changes, as LibreOffice 7.4 saves it."""
    return gzip.decompress((Path(__file__).parent / "regulation.doc.gz").read_bytes())


def open_document(body, styles="", root="document", kind="text"):
    prefixes = ("office", "text", "style", "draw", "svg")
    names = " ".join(f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in prefixes)
    content = f"{styles}<office:body><office:{kind}>{body}</office:{kind}></office:body>"
    return f"<office:{root} {names}>{content}</office:{root}>".encode()


def odt(body, styles="", kind="text"):
    content = open_document(body, "", "document-content", kind)
    return zipped({"content.xml": content, "styles.xml": open_document("", styles, "document-styles")})


def rtf(text):
    spelled = (letter if letter.isascii() else rf"\u{ord(letter)}?" for letter in text)
    return (r"{\rtf1\ansi " + "".join(spelled).replace("\n", "\\par\n") + "}").encode()


def ber(tag, content, streamed=False):
    if streamed:
        return bytes([tag, 0x80]) + content + b"\0\0"
    size = len(content).to_bytes((len(content).bit_length() + 7) // 8 or 1)
    return bytes([tag]) + (size if len(content) < 0x80 else bytes([0x80 + len(size)]) + size) + content


def signed(content, streamed=False, kind=2):
    """CMS with no signer. A content of None makes a detached signature."""
    pkcs7 = bytes.fromhex("2a864886f70d0107")
    wrapped = ber(6, pkcs7 + b"\1")
    if content is not None:
        pieces = (ber(4, content[start : start + 100]) for start in range(0, len(content), 100))
        wrapped += ber(0xA0, ber(0x24, b"".join(pieces), True) if streamed else ber(4, content), streamed)
    fields = ber(2, b"\1") + ber(0x31, b"", streamed) + ber(0x30, wrapped, streamed) + ber(0x31, b"")
    return ber(
        0x30, ber(6, pkcs7 + bytes([kind])) + ber(0xA0, ber(0x30, fields, streamed), streamed), streamed
    )


def mime_part(content, kind="application/octet-stream", headers=""):
    heading = f"Content-Type: {kind}\nContent-Transfer-Encoding: base64\n{headers}\n"
    return heading.encode() + base64.encodebytes(content)


def multipart(*parts, kind="mixed"):
    boundary = b"=_%d" % zlib.crc32(b"".join(parts))
    body = b"".join(b"--%s\n%s\n" % (boundary, part) for part in parts)
    return b'Content-Type: multipart/%s;\n boundary="%s"\n\n%s--%s--\n' % (
        kind.encode(),
        boundary,
        body,
        boundary,
    )


def mail(part, subject=""):
    return f"From: desk@example.org\nTo: inbox@example.org\nSubject: {subject}\n".encode() + part


def drawn(*lines):
    """A page's content, from (x, y, text) in the order of drawing."""
    return b"".join(b"BT /F 10 Tf %d %d Td <%s> Tj ET\n" % (x, y, _hex(text)) for x, y, text in lines)


def _hex(text):
    return (text if isinstance(text, bytes) else text.encode("cp1252")).hex().encode()


def page(text):
    return drawn(*((50, 780 - 14 * row, line) for row, line in enumerate(text.splitlines())))


def stream(deflated, entries=b""):
    return b"<<%s/Filter/FlateDecode/Length %d>>stream\n%s\nendstream" % (entries, len(deflated), deflated)


def pdf(*contents, trailer=b"", picture=b"null", deflate=zlib.compress):
    resources = b"<</Font<</F 3 0 R>>/XObject<</Picture 4 0 R>>>>"
    kids = b" ".join(b"%d 0 R" % (5 + 2 * number) for number in range(len(contents)))
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[%s]/Count %d/MediaBox[0 0 595 842]>>" % (kids, len(contents)),
        b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>",
        picture,
    ]
    for content in contents:
        leaf = b"<</Type/Page/Parent 2 0 R/Resources%s/Contents %d 0 R>>" % (resources, len(objects) + 2)
        objects += [leaf, stream(deflate(content))]
    return _file_of(objects, trailer)


def _file_of(objects, trailer):
    file, table = bytearray(b"%PDF-1.4\n"), [b"0000000000 65535 f \n"]
    for number, body in enumerate(objects, 1):
        table.append(b"%010d 00000 n \n" % len(file))
        file += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    end = b"trailer<</Size %d/Root 1 0 R%s>>\nstartxref\n%d\n%%%%EOF\n" % (len(table), trailer, len(file))
    return bytes(file) + b"xref\n0 %d\n" % len(table) + b"".join(table) + end


SCAN = b"q 595 0 0 842 0 0 cm /Picture Do Q\n"


def pdf_with_scans(*contents, showing=ENGLISH):
    """Each page whose content has SCAN is a picture of the text `showing`."""
    header, pixels = decoding.render(pdf(page(showing)), 0).split(b"\n", 1)
    _, width, height, _ = header.split()
    entries = b"/Subtype/Image/Width %s/Height %s/ColorSpace/DeviceGray/BitsPerComponent 8" % (width, height)
    return pdf(*contents, picture=stream(zlib.compress(pixels, 1), entries))


def encrypted_pdf():
    keys = b"/O<%s>/U<%s>" % (b"ab" * 32, b"cd" * 32)
    return pdf(page(ENGLISH), trailer=b"/ID[<01><01>]/Encrypt<</Filter/Standard/V 1/R 2/P -4%s>>" % keys)
