"""Dates as the Official Journal and the Gazette print them."""

import re
from datetime import date

from pipelines.text.normalise import fold

_GREEK_MONTHS = "ιανουα|φεβρου|μαρτιο|απριλι|μαιου|ιουνιο|ιουλιο|αυγουσ|σεπτεμ|οκτωβρ|νοεμβρ|δεκεμβ"
_FORMS = [
    re.compile(r"\b(?P<day>\d\d?)[./](?P<month>\d\d?)[./](?P<year>(?:18|19|20)\d\d)\b"),
    re.compile(r"\b(?P<year>(?:18|19|20)\d\d)-?(?P<month>\d\d)-?(?P<day>\d\d)\b"),
    re.compile(rf"\b(?P<day>\d\d?) (?P<month>{_GREEK_MONTHS})\w* (?P<year>\d{{4}})\b"),
]


def find_date(text: str | None) -> date | None:
    """Both publishers put the day before the month."""
    folded = fold(text or "")
    found = next(filter(None, (form.search(folded) for form in _FORMS)), None)
    if found is None:
        return None
    name = found["month"]
    month = int(name) if name.isdigit() else _GREEK_MONTHS.split("|").index(name) + 1
    try:
        return date(int(found["year"]), month, int(found["day"]))
    except ValueError:
        return None
