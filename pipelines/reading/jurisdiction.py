"""Telling whose law a text is, where the file does not say. Greek is also the EU's language, and Cyprus's.

EU law speaks of the Union, its members and its institutions at every turn, and is never an act or a decree.
The laws that are written in Greek cite each other, so there a heading outranks all that follows it.
"""

import math
import re
import tomllib
from collections.abc import Callable
from functools import cache
from itertools import islice
from pathlib import Path

from more_itertools import ilen

from lexstream.pipelines.reading.structure.wording import has_routine_clause
from lexstream.pipelines.text.normalise import is_mostly_greek
from lexstream.schemas.codes import GREECE, NOT_EU

OPENING_CHARACTERS = 8_000
SHORTEST_JUDGED = 400  # a title or a sentence may well not mention the Union, but a whole act does
FEWEST_MENTIONS = 0.5  # in 1,000 characters
PLAINLY_EU_MENTIONS = 6.0  # past this, a national act that is named is one that the text is about


def jurisdiction_of(text: str, language: str) -> str | None:
    """None if the text may be the EU's."""
    opening = text[:OPENING_CHARACTERS]
    union, national = _patterns(language)
    mentions = _mentions(union, opening)
    speaks_of_the_union = mentions >= PLAINLY_EU_MENTIONS
    is_in_greek = language == "el" or opens_in_greek(text)
    if is_in_greek and is_greek_law(text, opening, speaks_of_the_union=speaks_of_the_union):
        return GREECE
    if speaks_of_the_union:
        return None
    if mentions < FEWEST_MENTIONS and (
        len(opening) >= SHORTEST_JUDGED or has_routine_clause(opening, language)
    ):
        return NOT_EU
    lower_case = opening.lower()
    return NOT_EU if any(find(lower_case) for find in national) else None


def _mentions(union: re.Pattern[str], opening: str) -> float:
    """In 1,000 characters. Counting stops once the text is plainly the EU's."""
    enough = math.ceil(PLAINLY_EU_MENTIONS * len(opening) / 1000)
    return 1000 * ilen(islice(union.finditer(opening), enough)) / max(len(opening), 1)


@cache
def _patterns(language: str) -> tuple[re.Pattern[str], list[Callable[[str], object]]]:
    """Only a pattern that opens with plain letters is sought quickly, so none opens with a word's edge."""
    languages = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    words = languages.get(language, languages["en"])
    union = (_with_plain_initials(word) for word in [*words["union"], r"EU\b"])
    national = (re.compile(kind.replace("$", r"(?:\n|$)")) for kind in words["national"])
    return re.compile("|".join(union)), [k.match if k.pattern[0] == "^" else k.search for k in national]


def _with_plain_initials(word: str) -> str:
    """[Tt]his becomes This|this. That a word begins there is checked after its initial."""
    initials, rest = word[1:].split("]", 1) if word[0] == "[" else (word[0], word[1:])
    return "|".join(rf"{initial}(?<![^\W_].){rest}" for initial in initials)


HEADING_CHARACTERS = 400
FRONT_CHARACTERS = 2_000  # past the longest title, to the authority that enacts it
SIGNS_FOR_CERTAINTY = 2  # an excerpt of an EU act may name one Greek law


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.MULTILINE)


_NUMBER = r"\s*(?:(?i:υπ\W{0,3}\s*)?(?i:αρ[ιί]?θ?\w{0,4})\.?\s*)?\d"  # 4330, υπ’ αριθ. 4330
_DECREE = r"(?i:(?:προεδρικ|νομοθετ|βασιλικ|κανονιστικ)\w{0,3}[. ]+δι[αά]τ[αά]γμα)"
_GREEK_HEADING = _any_of(
    r"\bΦ\.?Ε\.?Κ\b",
    rf"(?:\bΝΟΜΟΣ|^Νόμος){_NUMBER}",
    r"^[Νν]\. ?\d{3,4}/\d",  # Cyprus cites its laws so too, but with (Ι) after the number
    rf"(?:\bΠΡΟΕΔΡΙΚΟ ΔΙΑΤΑΓΜΑ|^\W*\d*\W*{_DECREE}|^(?i:π\.? ?δ\.?){_NUMBER})",
    r"^(?i:πρ[αά]ξη νομοθετικο[υύ] περιεχομ[εέ]νου)",
    r"^(?i:(?:κοιν[ηή] )?υπουργικ[ηή] απ[οό]φαση)|^Κ\.?Υ\.?Α\b",
    r"Εκδίδο\w+ τον ακόλουθο νόμο",
    # The EU's treaties list their parties with commas.
    r"^(?:[ΟΗ] ΠΡΟΕΔΡΟΣ\s+ΤΗΣ\s+ΕΛΛΗΝΙΚΗΣ ΔΗΜΟΚΡΑΤΙΑΣ|ΕΛΛΗΝΙΚΗ ΔΗΜΟΚΡΑΤΙΑ)\b(?!,)",
    r"\bΑΔΑ: ?\w{4,10}-\w{3}\b|^ΑΝΑΡΤΗΤΕ\w ΣΤΟ",  # the stamps of Diavgeia, where decisions are posted
)
_INSTITUTION = r"του συμβουλ[ιί]ου|της επιτροπ[ηή]ς|του ευρωπα[ιϊ]κο[υύ] κοινοβ|του (?:\w+ )?δικαστηρ[ιί]ου"
_EU_HEADING = _any_of(
    r"\A(?i:(?:\d+/\d+/\w+: )?(?:πρ[οό]ταση\s+|εκτελεστικ\w+ |κατ. ?εξουσιοδ[οό]τηση )?"
    r"(?:κανονισμ[οό]ς|οδηγ[ιί]α|απ[οό]φαση|σ[υύ]σταση|ανακο[ιί]νωση)\s+"
    rf"(?:\((?:ΕΕ|ΕΚ|ΕΟΚ|ΚΕΠΠΑ|Ευρατ)|\d+/\d+/(?:ΕΕ|ΕΚ|ΕΟΚ)|(?:{_INSTITUTION}),?\s+(?:της \d|και του|\())"
    r")",
    r"^(?:Η ΕΥΡΩΠΑ[ΙΪ]ΚΗ ΕΠΙΤΡΟΠΗ|ΤΟ ΕΥΡΩΠΑ[ΙΪ]ΚΟ ΚΟΙΝΟΒ|(?:Η ΕΠΙΤΡΟΠΗ|ΤΟ ΣΥΜΒΟΥΛΙΟ) Τ(?:ΗΣ|ΩΝ) ΕΥΡΩΠ)",
    r"^[ΈΕ]χοντας υπόψη:?\s+τη [Σσ]υνθήκη",
)
_CYPRIOT_HEADING = _any_of(
    r"^(?:ΚΥΠΡΙΑΚΗ ΔΗΜΟΚΡΑΤΙΑ|Κ\.Δ\.Π\.|(?:Ο|ΟΙ|Οι|ΤΟ|Το) (?:ΠΕΡΙ|περί) )",
    r"(?:\bΝΟΜΟΣ|^Νόμος|^Ν\.|^Αριθμός) ?\d+ ?\([ΙI]+\)",
    r"ΕΠΙΣΗΜΗ\w? ΕΦΗΜΕΡΙΔΑ\w?\s+ΤΗΣ (?:ΚΥΠΡΙΑΚΗΣ )?ΔΗΜΟΚΡΑΤΙΑΣ",
)
_CYPRIOT_WORDING = _any_of(
    r"Εφημερίδα\s+της\s+(?:Κυπριακής\s+)?Δημοκρατίας",
    r"Βουλή των Αντιπροσώπων ψηφίζει",
    r"Κ\.Δ\.Π\. ?\d",
    r"\d\([ΙI]+\)(?:/| του )\d{4}",
)
_GREEK_WORDING = _any_of(
    r"\bΦ\.?Ε\.?Κ\b",
    r"\((?:[ΑΒAB] ?[΄'’] ?\d{1,4}|\d{1,4} ?[ΑΒAB][΄'’])\)",  # the Gazette's series and issue
    r"\b[Νν](?:όμ\w{0,3})?\.? ?\d{3,4}/ ?\d{2,4}\b",
    rf"\b(?:(?i:[πνβ]\. ?δ\.?|α\. ?ν\.|κ\.?υ\.?α\.?)|ΠΔ|{_DECREE}\w*){_NUMBER}",
    r"\A(?i:ν[οό]μος (?:για|περ[ιί]) )",  # a title without a number, which Cyprus may have too
    # Bodies and divisions that only Greece has.
    r"Ν\.Π\.[ΔΙ]\.Δ|Ο\.Τ\.Α\b|\bΝομού [Α-Ω]|Αποκεντρωμέν\w+ Διο[ιί]κ|Συμβο\w+ της Επικρατείας",
    r"Ελληνικ\w+ (?:Αστυνομ|Δημ[οό]σ|Ακτοφυλακ)|Λιμενικ\w+ Σώμα|Πυροσβεστικ\w+ Σώμα",
    # Cyprus leaves such matters to its Council of Ministers, and writes its "Law" with a capital.
    r"απόφαση\s+(?:του\s+Υπουργού|των\s+Υπουργών)",
    r"(?:προεδρικ\w+\s+δι[αά]τ[αά]γμ|υπουργικ\w+\s+απ[οό]φ[αά]σ|παρόντος\s+(?:νόμου|διατάγματος))",
)
_GAZETTE = re.compile(r"Εφημερ[ίι]δ?\w{1,2}\s{1,3}της\s{1,3}Κυβ[εέ]ρν")


def opens_in_greek(text: str) -> bool:
    return is_mostly_greek(text[: HEADING_CHARACTERS // 2])


def is_greek_law(text: str, opening: str, *, speaks_of_the_union: bool) -> bool:
    """For a text in Greek. One that `speaks_of_the_union` at every turn takes more evidence."""
    heading = opening[:HEADING_CHARACTERS]
    foreign = min(_start(_EU_HEADING, heading), _start(_CYPRIOT_HEADING, heading))
    if _start(_GREEK_HEADING, heading) < foreign:
        return True
    if foreign < HEADING_CHARACTERS or _EU_HEADING.search(opening, 0, FRONT_CHARACTERS):
        return False
    if _CYPRIOT_WORDING.search(opening):
        return False
    signs = len(_GREEK_WORDING.findall(opening))
    if _GAZETTE.search(text):  # an act names it in its last article
        signs += 1
    return signs >= (SIGNS_FOR_CERTAINTY if speaks_of_the_union else 1)


def _start(pattern: re.Pattern[str], heading: str) -> int:
    found = pattern.search(heading)
    return found.start() if found else HEADING_CHARACTERS
