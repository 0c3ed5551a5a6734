"""How fast documents are read, and whether time and memory grow in line with their size.

    python -m benchmarks.reading [PATTERN]

With a pattern it measures only the growth of the samples that match. `.odt`, RTF and `.doc` need LibreOffice.
Times are processor time on one core, helper processes included. It exits 1 if a target is missed.
"""

import gzip
import io
import json
import re
import resource
import subprocess
import sys
import time
import zipfile
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from shutil import which
from tempfile import TemporaryDirectory
from typing import Any

import psutil
import pypdfium2
from lxml import etree

from lexstream.pipelines.reading import read_document
from lexstream.pipelines.reading.office import legacy_word
from lexstream.pipelines.text.language import detect_language
from lexstream.pipelines.text.normalise import fold
from lexstream.pipelines.text.windows import passages
from tests.pipelines.reading import builders
from tests.support.environment import SHARED

FILES = SHARED / "data/files"
MARKUP = {
    "Official Journal XHTML": "eu/oj-*",
    "Consolidated XHTML": "eu/consolidated*",
    "Pre-2004 HTML": "eu/pre2004*",
    "Formex": "eu/formex_[Lmv]*[01e].*xml",
    "Akoma Ntoso": "eu/akn*",
}
LEAST_MB_PER_SECOND = 10
FACTORS = (1, 2, 5, 10)
MOST_GROWTH = 1.5  # of the cost for each byte, from twice the sample to ten times
NOISE_MB = 2


def processor_seconds() -> float:
    helpers = [child.cpu_times() for child in psutil.Process().children()]
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (
        time.process_time()
        + ended.ru_utime
        + ended.ru_stime
        + sum(helper.user + helper.system for helper in helpers)
    )


def seconds_for(work: Callable[[Any], object], items: Sequence[Any], at_least: float = 0.5) -> float:
    """For one pass over the items, after one to warm up."""
    for item in items:
        work(item)
    passes, start, deadline = 0, processor_seconds(), time.monotonic() + at_least
    while not passes or time.monotonic() < deadline:
        for item in items:
            work(item)
        passes += 1
    return (processor_seconds() - start) / passes


def bare_lxml(data: bytes) -> object:
    """The baseline: every character of the tree, with no cleaning at all."""
    is_html = b"<html" in data[:500]
    return etree.tostring((etree.HTML if is_html else etree.XML)(data), method="text", encoding="unicode")


def markup_speed() -> bool:
    print(f"{'Markup':26}{'files':>6}{'MB/s':>8}{'bare lxml':>11}")
    speeds = []
    for name, pattern in MARKUP.items():
        files = [path.read_bytes() for path in sorted(FILES.glob(pattern))]
        megabytes = sum(map(len, files)) / 1e6
        speeds.append(megabytes / seconds_for(read_document, files))
        print(f"{name:26}{len(files):6}{speeds[-1]:8.0f}{megabytes / seconds_for(bare_lxml, files):11.0f}")
    return min(speeds) >= LEAST_MB_PER_SECOND


def plain_text_speed() -> None:
    steps = {"fold": fold, "passages": passages, "language": detect_language}
    print(f"\n{'Plain text, µs a document':26}{'chars':>7}{'read':>8}", *(f"{name:>9}" for name in steps))
    for corpus in ("eu_titles", "eu_acts", "greek_articles"):
        with gzip.open(SHARED / f"data/corpora/{corpus}.jsonl.gz") as lines:
            rows = [row for row in map(json.loads, lines) if row["split"] == "train"][:3000]
        texts = [f"{row.get('title') or ''}\n{row['text']}".strip() for row in rows]
        reading = seconds_for(read_document, [text.encode() for text in texts]) / len(texts)
        others = (f"{seconds_for(step, texts, 0.2) / len(texts) * 1e6:9.0f}" for step in steps.values())
        print(f"{corpus:26}{sum(map(len, texts)) // len(texts):7}{reading * 1e6:8.0f}", *others)


def repeated(data: bytes, factor: int, element: bytes) -> bytes:
    """The document with that element's content `factor` times over."""
    found = re.search(rb"<%s\b[^>]*>(.*)</%s>" % (element, element), data, re.DOTALL)
    assert found
    return data[: found.start(1)] + found[1] * factor + data[found.end(1) :]


def repeated_pdf(data: bytes, factor: int) -> bytes:
    document, written = pypdfium2.PdfDocument.new(), io.BytesIO()
    for _ in range(factor):
        document.import_pages(pypdfium2.PdfDocument(data))
    document.save(written)
    return written.getvalue()


def repeated_in_zip(data: bytes, factor: int, member: str, element: bytes) -> bytes:
    archive = zipfile.ZipFile(io.BytesIO(data))
    members = {name: archive.read(name) for name in archive.namelist()}
    return builders.zipped(members | {member: repeated(members[member], factor, element)})


def repeated_docx(data: bytes, factor: int) -> bytes:
    return repeated_in_zip(data, factor, "word/document.xml", b"w:body")


def saved_as(kind: str, docx: bytes, factor: int) -> bytes:
    """The repeated Word document as LibreOffice saves it, since the real samples of these kinds are tiny."""
    with TemporaryDirectory() as folder:
        Path(folder, "law.docx").write_bytes(repeated_docx(docx, factor))
        command = ["soffice", "--headless", "--convert-to", kind, "law.docx"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return Path(folder, f"law.{kind}").read_bytes()


def mailed(data: bytes, factor: int) -> bytes:
    attachment = builders.mime_part(repeated(data, factor, b"body"))
    return builders.mail(builders.multipart(builders.mime_part(b"See the act.", "text/plain"), attachment))


WORD_FILE = "greek/law2690_1999_raptarchis_office.docx"
LARGEST: dict[str, Callable[[bytes, int], bytes]] = {
    "eu/oj-act-by-act_32024R0903_en.xhtml": lambda data, factor: repeated(data, factor, b"body"),
    "eu/formex_visakodex_de.xml": lambda data, factor: repeated(data, factor, b"LEXP.COMBINED"),
    "eu/akn_32016R0679_en.xml": lambda data, factor: repeated(data, factor, b"bill"),
    "eu/pdf_32022R0868_en.pdf": repeated_pdf,
    "greek/fek_2020_law4706.pdf": repeated_pdf,
    WORD_FILE: repeated_docx,
    **{
        f"{WORD_FILE} as {kind}": partial(saved_as, kind)
        for kind in ("odt", "rtf", "doc")
        if which("soffice")
    },
    "more/de_gii_jfdg.xml": lambda data, factor: repeated(data, factor, b"dokumente"),
    "more/uk_clml_6.xml": lambda data, factor: repeated(data, factor, b"Part"),
    "more/us_uslm_s1014.xml": lambda data, factor: repeated(data, factor, b"main"),
    "eu/akn_32016R0679_en.xml as unknown XML": lambda data, factor: repeated(data, factor, b"bill").replace(
        b"akomaNtoso", b"law"
    ),
    "more/oj2024_32024R1689_en.xhtml as e-mail": mailed,
    "more/oj2024_32024R1689_en.xhtml as p7m": lambda data, factor: builders.signed(
        repeated(data, factor, b"body"), streamed=True
    ),
    "greek/fek_A145_1999_ocr_output.txt": lambda data, factor: data * factor,
}


def peak_megabytes() -> float:
    """Of this process and the PDF helper together. Linux only."""
    processes = [psutil.Process(), *psutil.Process().children()]
    statuses = [Path(f"/proc/{process.pid}/status").read_text() for process in processes]
    return sum(int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) for status in statuses) / 1e3


def doc_reader_megabytes(data: bytes) -> float:
    """The peak of the process that reads a `.doc`, which has ended by the time that the others are asked."""
    if not data.startswith(b"\xd0\xcf"):
        return 0
    report = "atexit.register(lambda: print(open('/proc/self/status').read(), file=sys.stderr))"
    code = f"import atexit, runpy, sys; {report}; runpy.run_path(sys.argv[1], run_name='__main__')"
    run = subprocess.run([sys.executable, "-c", code, legacy_word.__file__], input=data, capture_output=True)
    return int(re.findall(rb"VmHWM:\s*(\d+)", run.stderr)[0]) / 1e3


def costs(documents: list[bytes]) -> list[tuple[float, float]]:
    """Seconds, and megabytes above the smallest document's peak. It runs in a fresh process."""
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak of receiving the documents
    measured = [
        (seconds_for(read_document, [data], 0.3), peak_megabytes() + doc_reader_megabytes(data))
        for data in documents
    ]
    return [(seconds, peak - measured[0][1]) for seconds, peak in measured]


def is_linear(measured: list[tuple[float, float]]) -> bool:
    (_, (two_seconds, _), (_, five_peak), (ten_seconds, ten_peak)) = measured
    return (
        ten_seconds / 10 <= MOST_GROWTH * two_seconds / 2
        and ten_peak / 9 <= MOST_GROWTH * (five_peak + NOISE_MB) / 4
    )


def growth(pattern: str = "") -> bool:
    print(f"\n{'Growth: ms, MB more than at 1×':42}", *(f"{factor:13}×" for factor in FACTORS))
    verdicts = []
    for name in filter(re.compile(pattern).search, LARGEST):
        enlarge = LARGEST[name]
        documents = [enlarge((FILES / name.partition(" as ")[0]).read_bytes(), factor) for factor in FACTORS]
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            measured = process.submit(costs, documents).result()
        verdicts.append(is_linear(measured))
        cells = (f"{seconds * 1e3:8.0f} {peak:+5.0f}" for seconds, peak in measured)
        print(f"{name[-42:]:42}", *cells, " linear" if verdicts[-1] else " NOT LINEAR")
    return all(verdicts)


if __name__ == "__main__":
    if sys.argv[1:]:
        sys.exit(0 if growth(sys.argv[1]) else 1)
    is_fast = markup_speed()
    plain_text_speed()
    sys.exit(0 if growth() and is_fast else 1)
