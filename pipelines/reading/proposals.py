"""The cover page of a Commission proposal, and of its other documents, which is alike in every language.

EUROPEAN COMMISSION
Brussels, 8.4.2022
COM(2022) 165 final
2022/0108 (NLE)
Proposal for a
COUNCIL REGULATION
amending …
"""

import re
from dataclasses import replace

from lexstream.pipelines.reading.citation_grammar import kind_named_in, plain
from lexstream.pipelines.reading.dates import find_date
from lexstream.pipelines.reading.source import Draft
from lexstream.pipelines.reading.titles import MAX_CHARACTERS

LETTERHEAD_CHARACTERS = 400
_NUMBER = r"(?P<series>[CKС][OО][MМ]|JOIN|SWD|SE[CK]|C) ?\((?P<year>\d{4})\) ?(?P<number>\d{1,5})\b"
_PROCEDURE = r"\d{4} ?/ ?\d{3,4} ?\([A-Z]{3}\)"
_LETTERHEAD = re.compile(rf"(?P<sender>(?:.{{0,70}}\n){{1,12}}?) *{_NUMBER}.{{0,30}}\n")
_OTHER_REFERENCES = re.compile(rf"^ *(?:{_PROCEDURE}|\{{.*\}}[ ,;–-]*|([A-Z]{{2}}) +\1) *$\n?", re.MULTILINE)
_FOOTER = re.compile(r"(?:^|(?<=\f))([A-Z]{2}) +(?:\d+ +)?\1 *(?:\n|(?=\f))", re.MULTILINE)  # EN 2 EN
_LETTERS = {"JOIN": "JC", "SWD": "SC", "SEC": "SC", "SEK": "SC"}


def without_cover(draft: Draft) -> Draft:
    """Takes the date, the CELEX number and the title from it. Leaves any other document as it is."""
    head = draft.text[:LETTERHEAD_CHARACTERS]
    letterhead = _LETTERHEAD.match(head) if "(" in head and not draft.jurisdiction else None
    if letterhead is None or not (published := find_date(letterhead["sender"])):
        return draft
    rest = _FOOTER.sub("", draft.text[letterhead.end() :])
    cover = rest[:MAX_CHARACTERS].partition("\f")[0]
    subject, body = _OTHER_REFERENCES.sub("", cover), rest[len(cover) :]
    is_own_page = body.startswith("\f") and not body.isspace()
    return replace(
        draft,
        text=subject + body,
        title=draft.title or (subject if is_own_page else None),
        celex=celex_of(letterhead[0] + cover, subject),
        published=published,
        jurisdiction="EU",
    )


def celex_of(references: str, title: str) -> str | None:
    """None for a C document, which gets its number only in the Official Journal."""
    found = re.search(_NUMBER, references)
    if found is None or found["series"] == "C":
        return None
    kind = kind_named_in(plain(" ".join(filter(str.isupper, title.split()[:20]))))
    is_legislative = kind != "H" and bool(kind or re.search(_PROCEDURE, references))
    letters = _LETTERS.get(found["series"], "PC" if is_legislative else "DC")
    return f"5{found['year']}{letters}{found['number']:0>4}"
