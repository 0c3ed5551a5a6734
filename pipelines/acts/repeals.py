"""What stands in the place of law that is gone: EUR-Lex's notice for an act, and a word for an article."""

import re
from typing import NamedTuple

from lexstream.pipelines.acts.citations import year_of
from lexstream.pipelines.reading.official_journal import acts_listed_in
from lexstream.pipelines.text.normalise import fold
from lexstream.schemas.documents import Document

NOTICE_CHARACTERS = 6_000
# How "repealed" begins in the official languages, in lower case and without accents.
_REPEALED = """repealed abrog derogad revogad aufgehoben ingetrokken opgeheven ophævet upphav kumo kehtetuks
    καταργ отмен zrusen uchylon razveljav ukinut stavljen[ao]?.izvan.snage hatalyon.kivul panaikin atcel
    imħass mħass revokat aisghair"""
_HEADING = re.compile(
    rf"^ *(?:[^\W\d]+ )?(?:{'|'.join(_REPEALED.split())})\w*(?: [^\W\d]+){{0,3}} ?(?::|$)", re.MULTILINE
)
_DELETED = """deleted omitted revoked supprim suprimid soppress eliminat weggefallen gestrichen entfallt
    vervall geschrapt udgaet utgar utgatt poistettu valjajaetud διαγραφ απαλειφ заличен vypust skreslon
    crtan brisan torolve isbraukt svitrot izslegt scriosta"""
_GONE = rf"(?:{'|'.join(_REPEALED.split() + _DELETED.split())})"
_PLACEHOLDER = re.compile(rf"\W*{_GONE}[^\W\d]{{0,6}}\W*|[(\[]{_GONE}.{{0,120}}[)\]]\.?")


class Repeal(NamedTuple):
    """What a repeal notice says."""

    by: list[str]  # the repealing acts, as far as their numbers can be read


def repeal_in(document: Document) -> Repeal | None:
    """None unless the document is a notice: a title, "Repealed by:" and an act, with no provision."""
    if len(document.text) > NOTICE_CHARACTERS or document.outline.pieces:
        return None
    text = fold(document.text)
    heading = _HEADING.search(text)
    if heading is None:
        return None
    own, by = acts_listed_in(text[: heading.start()]), acts_listed_in(text[heading.end() :])
    if own and by and (year_of(by[0]) or 0) < (year_of(own[0]) or 0):  # a list of what it repeals itself
        return None
    return Repeal(by) if by or document.celex else None


def says_deleted(wording: str) -> bool:
    """Whether an article's whole wording is such as "Deleted." or "(repealed by Law 12/2020)"."""
    return _PLACEHOLDER.fullmatch(wording) is not None
