"""German federal law as Gesetze im Internet publishes it (gii-norm.dtd): one `norm` for each section."""

import re
from collections.abc import Mapping

from lexstream.pipelines.reading.markup import BLOCK, BREAK, FOOTNOTE, HIDDEN, INLINE, SPACED, Role, noted
from lexstream.pipelines.reading.rejections import metadata_only
from lexstream.pipelines.reading.source import Draft, Source

CONTENTS = "Inhaltsübersicht"
_SECTION = re.compile(r"(?:§|Art\w*\.?) \w+$")  # not a run of repealed ones
_METADATA = "jurabk amtabk ausfertigung-datum fundstelle standangabe gliederungskennzahl"
_ROLES = {
    **dict.fromkeys([*_METADATA.split(), "TOC", "FnR", "FnArea", "kommentar"], HIDDEN),
    "fussnoten": HIDDEN,  # the editors' history of amendments, where the law's own notes are `Footnote`
    **dict.fromkeys(["B", "I", "U", "F", "SP", "small", "SUB", "SUP", "NB", "noindex", "Citation"], INLINE),
    **dict.fromkeys(["QuoteL", "QuoteR"], Role('"')),
    "FNA": SPACED,
    "langue": noted("title"),
    "enbez": Role(BREAK, BREAK, field="label"),
    "kurzue": noted("short_title"),
    "Footnote": FOOTNOTE,
    "norm": Role(after=BREAK, rewrite=lambda text: "" if text.lstrip(" \0").startswith(CONTENTS) else text),
}


def read(source: Source) -> Draft:
    law = source.flattener.xml(source.open(), _role)
    if not law.text:
        raise metadata_only("an entry of Gesetze im Internet")
    title = law.first("title") or law.first("short_title")
    labels = [f"{label}\n" for label in law.fields["label"] if _SECTION.match(label)]
    return Draft(law.with_notes, title, jurisdiction="DE", article_openings=labels)


def _role(tag: str, _: Mapping[str, str]) -> Role:
    return _ROLES.get(tag, BLOCK)
