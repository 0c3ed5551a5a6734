"""Each file is read in a process of its own, with 1 GB of memory and a few seconds of processor time."""

import gzip
import os
import resource
import socket
import subprocess
import sys
import zlib

import pytest

from tests.pipelines.reading.builders import (
    ENGLISH,
    docx,
    docx_around,
    formex,
    html,
    mail,
    mime_part,
    multipart,
    odt,
    page,
    pdf,
    signed,
    zipped,
)

MEGABYTE = 1_000_000
READ = """
import sys
from lexstream.pipelines.errors import RejectedError
from lexstream.pipelines.reading import read_document
try:
    print("read", read_document(sys.stdin.buffer.read()).text[:500])
except RejectedError as error:
    print(error.notice.code, error)
"""


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (1000 * MEGABYTE, 1000 * MEGABYTE))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


def outcome(data):
    run = subprocess.run(
        [sys.executable, "-c", READ], input=data, capture_output=True, preexec_fn=cap, timeout=120
    )
    assert run.returncode == 0, run.stderr.decode()[-2000:]
    return run.stdout.decode()


def gzipped(opening, filling, megabytes):
    """Gzip members may follow one another, which makes a large file cheap to build."""
    return gzip.compress(opening) + gzip.compress(filling * (MEGABYTE // len(filling))) * megabytes


def deflated(filling, megabytes):
    deflater = zlib.compressobj()
    block = filling * (MEGABYTE // len(filling))
    first, again = (deflater.compress(block) + deflater.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return first + again * (megabytes - 1)


def declaring_size(archive, size):
    entry = archive.rindex(b"PK\x01\x02")
    return archive[: entry + 24] + size.to_bytes(4, "little") + archive[entry + 28 :]


def laughs(padding=0):
    entities = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(10))
    subset = f'<!-- /schema/formex {" " * padding}--><!ENTITY e0 "ha">{entities}'
    return f"<!DOCTYPE ACT [{subset}]>".encode() + formex("<P>&e10;</P>")


ACT = b"<ACT><BIB.INSTANCE/>"
ARCHIVE = b"Content-Type: multipart/related; boundary=B\n\n--B\nContent-Type: text/html\n\n"
HOSTILE = {
    "entity expansion": (laughs, "unsafe_markup"),
    "entity expansion far down": (lambda: laughs(MEGABYTE), "unsafe_markup"),
    "entity expansion in UTF-16, zipped": (
        lambda: zipped({"a": laughs().decode().encode("utf-16")}),
        "unsafe_markup",
    ),
    "deep XML": (lambda: formex("<P>" * 100_000 + "</P>" * 100_000), "unsafe_markup"),
    "deep HTML": (lambda: html("<b>" * 1_100_000), "unsafe_markup"),
    "deep HTML with endless end tags": (
        lambda: html("<b>" * 200_000 + "<i></i>" * MEGABYTE),
        "unsafe_markup",
    ),
    "deep preformatted HTML": (lambda: html("<pre>The law\n" * 100_000), "read"),
    "Markdown of endless cells": (lambda: b"# The act\n|a|b|\n|-|-|\n" + b"|the|law|\n" * 500_000, "read"),
    "deep Word file": (lambda: docx("<w:p>" * 100_000 + "</w:p>" * 100_000), "unsafe_markup"),
    "deep JSON": (lambda: b'{"text": "The", "metadata": ' + b"[" * 100_000, "corrupt"),
    "wide JSON": (lambda: b'{"text": "The", "metadata": [' + b"[]," * 10 * MEGABYTE, "too_large"),
    "endless JSON": (lambda: b'{"text": "' + b"law " * 24 * MEGABYTE + '😀"}'.encode(), "too_large"),
    "endless web archive": (
        lambda: ARCHIVE + b"the law is a law of the\n" * 4 * MEGABYTE + b"--B--",
        "too_large",
    ),
    "gzip bomb": (lambda: gzipped(b"", b"\0", 5000), "too_large"),
    "text just under the unpacked limit": (lambda: gzipped(b"", b"law ", 490), "too_large"),
    "endless paragraph": (lambda: gzipped(b"<html><body><p>", b"law ", 490), "too_large"),
    "endless elements": (lambda: gzipped(ACT, b"<P/>", 200), "too_large"),
    "endless attribute": (lambda: gzipped(b'<html><body><p title="', b"law ", 490), "too_large"),
    "endless attributes": (
        lambda: gzipped(b"<html><body>", b"<p a b c d e f g h i j k l m n o q r s>", 490),
        "too_large",
    ),
    "endless comment": (lambda: gzipped(ACT + b"<!--", b"law ", 490), "too_large"),
    "zip bomb": (lambda: declaring_size(docx(" " * MEGABYTE), 4000 * MEGABYTE), "too_large"),
    "zip that understates its size": (lambda: declaring_size(docx(" " * 30 * MEGABYTE), 1000), "corrupt"),
    "zip of countless files": (lambda: zipped({str(number): "" for number in range(10_001)}), "too_large"),
    "zip of one file that understates its size": (
        lambda: declaring_size(zipped({"act": " " * 30 * MEGABYTE}), 1000),
        "corrupt",
    ),
    "deep RTF": (lambda: rb"{\rtf1" + b"{" * MEGABYTE, "unsafe_markup"),
    "endless RTF": (lambda: gzipped(rb"{\rtf1 ", b"law ", 90), "too_large"),
    "deep OpenDocument": (lambda: odt("<text:list>" * 10_000 + "</text:list>" * 10_000), "unsafe_markup"),
    "Word file that embeds one file countless times": (lambda: docx_around(b"The act", 10_000), "too_large"),
    "e-mail of countless parts": (lambda: mail(multipart(*[b"\n"] * MEGABYTE)), "too_large"),
    "e-mail of endless headers": (lambda: mail(b"Received: by a\n" * MEGABYTE), "corrupt"),
    "e-mail of bombs that each fit": (
        lambda: mail(multipart(*[mime_part(gzipped(b"", b"\0", 200))] * 100)),
        "too_large",
    ),
    "signature of countless pieces": (
        lambda: signed(b"", streamed=True).replace(b"$\x80", b"$\x80" + b"\4\0" * 10 * MEGABYTE),
        "too_large",
    ),
    "deep signature": (lambda: signed(b"", streamed=True).replace(b"$\x80", b"$\x80" * MEGABYTE), "corrupt"),
    "PDF bomb": (lambda: pdf(deflated(b" ", 3000), deflate=bytes), "too_large"),
    "PDF of endless drawing": (lambda: pdf(deflated(b"0 0 1 1 re f ", 100), deflate=bytes), "too_large"),
    "PDF of too many pages": (lambda: pdf(*[b""] * 5001), "too_large"),
    "too many bytes": (lambda: b"law " * 25 * MEGABYTE + b".", "too_large"),
    "pile of accents": (lambda: (ENGLISH + "\u0301\u0323" * MEGABYTE).encode(), "read"),
}


SLOW = ("endless elements", "endless attributes", "text just under the unpacked limit", "endless comment")


@pytest.mark.parametrize(
    "kind", [pytest.param(kind, marks=pytest.mark.long) if kind in SLOW else kind for kind in HOSTILE]
)
def test_a_hostile_file_is_dealt_with_inside_the_caps(kind):
    build, code = HOSTILE[kind]
    assert outcome(build()).split()[0] == code


def test_an_ordinary_pdf_is_read_inside_the_caps():
    assert outcome(pdf(page(ENGLISH))) == f"read {ENGLISH}\n"


@pytest.mark.parametrize(
    ("template", "code"),
    [
        ('<!DOCTYPE ACT [<!ENTITY e SYSTEM "URL">]>' + formex("<P>The &e;</P>").decode(), "unsafe_markup"),
        (
            '<!DOCTYPE ACT [<!ENTITY % e SYSTEM "URL">%e;]>' + formex("<P>The act</P>").decode(),
            "unsafe_markup",
        ),
        ('<!DOCTYPE ACT SYSTEM "URL">' + formex("<P>The act</P>").decode(), "read"),
        (
            formex('<P>The act<include xmlns="http://www.w3.org/2001/XInclude" href="URL"/></P>').decode(),
            "read",
        ),
        ('<!DOCTYPE html SYSTEM "URL"><html><link href="URL"><p>The act<img src="URL"></p></html>', "read"),
    ],
    ids=["entity", "parameter entity", "DTD", "XInclude", "HTML"],
)
def test_markup_opens_no_file_and_no_connection(template, code, tmp_path):
    trap = tmp_path / "trap"
    os.mkfifo(trap)  # opening it would block until the timeout
    with socket.create_server(("127.0.0.1", 0)) as server:
        for url in (trap.as_uri(), f"http://127.0.0.1:{server.getsockname()[1]}/"):
            assert outcome(template.replace("URL", url).encode()).split()[0] == code
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
