"""Telling Greece's law from the other law that is written in Greek: the EU's and Cyprus's.

Each cites the others, so a heading outranks all that follows it.
"""

import re

from lexstream.pipelines.text.normalise import is_mostly_greek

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
