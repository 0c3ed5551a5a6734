"""Running Tesseract on pages whose orientation and language are unknown.

A patch of the page is tried in each orientation and script, and Tesseract's confidence decides. Its own
detector of orientation needs more text than many pages have, and often takes Greek for another script.
"""

import re
from itertools import groupby, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lexstream.pipelines.errors import RejectedError
from lexstream.pipelines.reading import programs
from lexstream.pipelines.text.language import detect_language

# By the names that Tesseract gives the scripts. A script's first installed pack is the first to read it.
_TABLE = {
    "Latin": """en:eng de:deu fr:fra es:spa it:ita pt:por nl:nld pl:pol cs:ces sk:slk sl:slv hr:hrv hu:hun
        ro:ron sv:swe da:dan fi:fin et:est lv:lav lt:lit mt:mlt ga:gle no:nor nn:nor is:isl tr:tur sq:sqi
        bs:bos ca:cat eu:eus gl:glg cy:cym gd:gla br:bre fo:fao fy:fry lb:ltz oc:oci la:lat eo:epo af:afr
        az:aze uz:uzb ku:kmr id:ind ms:msa jv:jav tl:fil vi:vie sw:swa yo:yor ht:hat qu:que""",
    "Greek": "el:ell",
    "Cyrillic": "bg:bul ru:rus uk:ukr sr:srp mk:mkd be:bel kk:kaz ky:kir tg:tgk tt:tat mn:mon",
    "Arabic": "ar:ara fa:fas ur:urd ps:pus ug:uig",
    "Hebrew": "he:heb",
    "Armenian": "hy:hye",
    "Georgian": "ka:kat",
    "Han": "zh:chi_sim",
    "Japanese": "ja:jpn",
    "Korean": "ko:kor",
    "Devanagari": "hi:hin mr:mar ne:nep sa:san",
    "Bengali": "bn:ben as:asm",
}
_BY_SCRIPT = {script: dict(pair.split(":") for pair in pairs.split()) for script, pairs in _TABLE.items()}
PACKS = {language: pack for packs in _BY_SCRIPT.values() for language, pack in packs.items()}
"""By ISO 639-1 code."""
_NOT_LANGUAGES = frozenset(["osd", "equ", "snum"])
INSTALL = (
    "Install it with `apt-get install tesseract-ocr tesseract-ocr-ell tesseract-ocr-deu`, "
    "`brew install tesseract tesseract-lang` or `conda install -c conda-forge tesseract`, then retry. "
    "Each further language is a package like `tesseract-ocr-fra`."
)


def languages_among(listed: list[str]) -> list[str]:
    return [pack for pack in listed if pack not in _NOT_LANGUAGES and not pack.endswith("_vert")]


def one_for_each_script(installed: list[str]) -> list[str]:
    """A pack that the table lacks is taken to have a script of its own."""
    firsts = (
        next((pack for pack in packs.values() if pack in installed), "") for packs in _BY_SCRIPT.values()
    )
    return [*filter(None, firsts), *(pack for pack in installed if pack not in PACKS.values())]


def packs_for_script(script: str) -> list[str]:
    return list(_BY_SCRIPT.get(script, {}).values())


Grey = NDArray[np.uint8]

CAPS = programs.Caps(seconds=120, memory_bytes=1_500_000_000, output_bytes=20_000_000)  # for each run
SURE, LEGIBLE = 70, 40  # of 100; clean print gets over 80, and a wrong turn or script about 30
SURE_OF_SCRIPT = 3
USUAL_FALL = 10  # from one page of a poor scan to the next
TELLING_CHARACTERS = 150
PATCH_PIXELS = (600, 1_200)  # ten lines of half a page's width
CELL_PIXELS = 100
TURNED_SCRIPTS = 3  # the rarer scripts are tried upright only
QUARTER_TURNS = (0, 2, 1, 3)
WHOLE_PAGE, ONE_BLOCK, SCRIPT_ONLY = "3", "6", "0"  # Tesseract's modes of page segmentation


class Approach(NamedTuple):
    """One way to read a page: in a language's pack, turned so far."""

    pack: str
    quarter_turns: int


class Recognition(NamedTuple):
    """What Tesseract read, and how sure it is."""

    text: str
    confidence: float


class Recogniser:
    """Reads the pages of one document. What suited a page is tried first on the next."""

    def __init__(self) -> None:
        is_there = programs.is_installed("tesseract")
        self.installed = languages_among(_run(["--list-langs"]).splitlines()[1:]) if is_there else []
        if not self.installed:
            raise _unavailable("Tesseract")
        self.approach: Approach | None = None
        self.enough: float = SURE  # the confidence at which no other approach is tried

    def read(self, picture: bytes) -> str:
        """The text of a picture in PGM format; none if it is illegible."""
        header, pixels = picture.split(b"\n", 1)
        page = _thickened(np.frombuffer(pixels, np.uint8).reshape(-1, int(header.split()[1])))
        try:
            return self._read(page) if page.min() < page.max() else ""
        except programs.OverCapError:
            return ""  # the page is reported as unreadable

    def _read(self, page: Grey) -> str:
        attempts: dict[Approach, Recognition] = {}

        def best_with(approach: Approach) -> tuple[Approach, Recognition]:
            attempts[approach] = attempts.get(approach) or _recognise(page, approach)
            return max(attempts.items(), key=lambda item: item[1].confidence)

        best, attempt = best_with(self.approach or self._probe(page))
        if attempt.confidence < self.enough and self.approach:
            best, attempt = best_with(self._probe(page))
        if attempt.confidence < self.enough and len(attempt.text) >= TELLING_CHARACTERS:
            self._check_script(page, is_legible=attempt.confidence >= LEGIBLE)
        if attempt.confidence < LEGIBLE:
            return ""
        self.approach, attempt = best_with(self._in_its_language(best, attempt))
        self.enough = min(SURE, max(LEGIBLE, attempt.confidence - USUAL_FALL))
        return attempt.text

    def _probe(self, page: Grey) -> Approach:
        packs = one_for_each_script(self.installed)
        turned = [Approach(pack, turns) for turns, pack in product(QUARTER_TURNS, packs[:TURNED_SCRIPTS])]
        attempts: dict[Approach, Recognition] = {}
        for approach in [*turned, *(Approach(pack, 0) for pack in packs[TURNED_SCRIPTS:])]:
            patch = _busiest_patch(np.rot90(page, approach.quarter_turns))
            attempts[approach] = _recognise(patch, approach._replace(quarter_turns=0), ONE_BLOCK)
            if attempts[approach].confidence >= SURE:
                break
        best = max(attempts, key=lambda approach: attempts[approach].confidence)
        return self._in_its_language(best, attempts[best])

    def _in_its_language(self, approach: Approach, attempt: Recognition) -> Approach:
        """A pack reads other languages of its script well enough to name them, but loses their accents."""
        is_telling = len(attempt.text) >= TELLING_CHARACTERS and approach.pack in PACKS.values()
        pack = PACKS.get(detect_language(attempt.text), "") if is_telling else ""
        return approach._replace(pack=pack) if pack in self.installed else approach

    def _check_script(self, page: Grey, is_legible: bool) -> None:
        """A script without its pack comes out as nonsense, which must be neither classified nor cached."""
        report = _run(["stdin", "stdout", "--psm", SCRIPT_ONLY], page, may_fail=True)
        found = re.search(r"Script: (\w+)\nScript confidence: ([\d.]+)", report)
        packs = packs_for_script(found[1]) if found and float(found[2]) >= SURE_OF_SCRIPT else []
        if not is_legible and "ell" not in self.installed and not packs:
            packs = ["ell"]
        if packs and set(packs).isdisjoint(self.installed):
            raise _unavailable(f"Tesseract's data for its script, such as `{packs[0]}`,")


def _thickened(grey: Grey) -> Grey:
    """Widens every stroke by a pixel each way, which closes the broken letters of old scans."""
    for axis in (0, 1):
        grey = np.minimum(grey, np.minimum(np.roll(grey, 1, axis), np.roll(grey, -1, axis)))
    return grey


def _busiest_patch(page: Grey) -> Grey:
    """Where light and dark alternate most, as in text, and not in a photograph or a black margin."""
    rows, columns = (
        min(patch, side) // CELL_PIXELS for patch, side in zip(PATCH_PIXELS, page.shape, strict=True)
    )
    if not (rows and columns):
        return page
    coarse = page[::4, ::4].astype(np.int16)
    edges, cell = np.abs(np.diff(coarse, axis=1, append=coarse[:, -1:])) > 50, CELL_PIXELS // 4
    height, width = (side // CELL_PIXELS for side in page.shape)
    cells = edges[: height * cell, : width * cell].reshape(height, cell, width, cell).sum(axis=(1, 3))
    totals = np.lib.stride_tricks.sliding_window_view(cells, (rows, columns)).sum(axis=(2, 3))
    top, left = (CELL_PIXELS * int(index) for index in np.unravel_index(totals.argmax(), totals.shape))
    return page[top : top + PATCH_PIXELS[0], left : left + PATCH_PIXELS[1]]


def _recognise(page: Grey, approach: Approach, mode: str = WHOLE_PAGE) -> Recognition:
    options = ["--dpi", "300", "--psm", mode, "-l", approach.pack, "-c", "tessedit_create_tsv=1"]
    table = _run(["stdin", "stdout", *options], np.rot90(page, approach.quarter_turns))
    rows = (line.split("\t") for line in table.split("\n")[1:])
    words = [_Word.of(row) for row in rows if len(row) == 12 and row[-1].strip()]
    paragraphs = (
        "\n".join(" ".join(word.text for word in line) for _, line in groupby(held, lambda word: word.line))
        for _, held in groupby(words, lambda word: word.paragraph)
    )
    return Recognition("\n\n".join(paragraphs), _confidence(words))


class _Word(NamedTuple):
    paragraph: tuple[str, str]
    line: str
    is_upright: bool
    confidence: float
    text: str

    @classmethod
    def of(cls, row: list[str]) -> "_Word":
        _, _, block, paragraph, line, _, _, _, width, height, confidence, text = row
        return cls((block, paragraph), line, int(width) >= int(height), float(confidence), text.strip())


def _confidence(words: list[_Word]) -> float:
    """Over the letters of words, as figures and lone marks look alike in every script.

    Tesseract may read sideways words, but in the wrong order, so they count for nothing.
    """
    weights = [letters if (letters := sum(map(str.isalpha, word.text))) > 2 else 0 for word in words]
    sums = (weight * word.confidence * word.is_upright for weight, word in zip(weights, words, strict=True))
    return sum(sums) / max(sum(weights), 1)


def _run(arguments: list[str], page: Grey | None = None, may_fail: bool = False) -> str:
    picture = b"" if page is None else b"P5 %d %d 255\n%s" % (page.shape[1], page.shape[0], page.tobytes())
    single_thread = {"OMP_THREAD_LIMIT": "1"}  # its threads cost more than they gain
    run = programs.run(["tesseract", *arguments], CAPS, picture, single_thread)
    if run.status and not may_fail:
        raise RejectedError("ocr_failed", f"Tesseract failed: {run.complaint}")
    return run.output.decode(errors="replace")


def _unavailable(what: str) -> RejectedError:
    return RejectedError("ocr_unavailable", f"The document needs OCR, but {what} is not installed. {INSTALL}")
