"""Model-written versions of one made-up regulation, as EUR-Lex sets them in plain text."""

import base64
import json

import zstandard

ACT, CITATION, AMENDING_ACT = "32015R0999", "Regulation (EU) 2015/999", "32019R0555"
TITLE = """REGULATION (EU) 2015/999 OF THE EUROPEAN PARLIAMENT AND OF THE COUNCIL
of 4 May 2015
on the safety of air carriers and airports"""
ARTICLES = [
    "This Regulation lays down rules on the safety of air carriers, aircraft and airports in civil aviation.",
    "An air carrier shall report each incident on a flight to the aviation authority within ten days.",
    "The managing body of an airport shall inspect its runways and its air traffic equipment every year.",
]
FRENCH = """RÈGLEMENT (UE) 2015/999 DU PARLEMENT EUROPÉEN ET DU CONSEIL
du 4 mai 2015
relatif à la sécurité des transporteurs aériens et des aéroports

Article premier
Le présent règlement établit les règles de sécurité des transporteurs aériens dans l'aviation civile.

Article 2
Le transporteur aérien signale chaque incident de vol à l'autorité de l'aviation dans les dix jours.
"""
AMENDING = """REGULATION (EU) 2019/555 OF THE EUROPEAN PARLIAMENT AND OF THE COUNCIL
of 1 March 2019
amending Regulation (EU) 2015/999 as regards the reporting of incidents by air carriers

Article 1
In Article 2 of Regulation (EU) 2015/999, the word 'ten' is replaced by 'five'.

Article 2
This Regulation shall enter into force on the day following that of its publication.
"""
NOTICE = f"""02015R0999 — EN — 01.01.2024 — 003.001

{TITLE}

Repealed by:
Regulation (EU) 2023/777 of the European Parliament and of the Council of 2 June 2023 on fishing vessels
"""


def version(number=0, year=None):
    """0 is the original, 1 amends Article 2, and 2 also adds Article 4."""
    articles = list(ARTICLES)
    if number >= 1:
        articles[1] = articles[1].replace("ten days", "five days")
    if number >= 2:
        articles.append("Member States shall exempt aircraft fuel from excise duty and value added tax.")
    head = f"02015R0999 — EN — 01.06.{year or 2018 + number} — 00{number}.001\n\n" if number else ""
    body = "".join(f"\n\nArticle {place}\n{text}" for place, text in enumerate(articles, 1))
    return f"{head}{TITLE}{body}\n"


def unpacked(data):
    """A stored object, followed by the text that it holds in compressed form, if any."""
    is_json = data.startswith(b'{"format_version"')
    record = json.JSONDecoder().raw_decode(data.decode())[0] if is_json else {}
    packed = record.get("only_text") or record.get("data")
    return data + zstandard.decompress(base64.urlsafe_b64decode(packed)) if packed else data
