"""What publishers put around and between the words of a law. The texts are model-written."""

import re
import unicodedata
from datetime import date

import pytest

from lexstream.pipelines.reading import read_document
from tests.pipelines.reading.builders import html

RULES = [f"The master shall weigh all {fish} before it is sold." for fish in ("cod", "hake", "ling", "sole")]


def text_of(source):
    return read_document(source.encode() if isinstance(source, str) else source).text


def printed(head, foot, bodies):
    pages = (f"{head}\n{body}\n{foot}".replace("#", str(number)) for number, body in enumerate(bodies, 11))
    return "\f".join(pages)


@pytest.mark.parametrize(
    ("head", "foot"),
    [
        ("", "Teataja\nTerviktekst\nAvaldatud 3.4.2031\nMitteametlik koopia\nLehekülg #"),
        ("Dziennik Portowy\nTekst jednolity\nPoz. 277\nStrona #", "2031-04-03"),
        ("Harbour Gazette No 7, page #", "Printed in the harbour\n- # -"),
    ],
)
def test_what_repeats_from_page_to_page_is_left_out(head, foot):
    assert text_of(printed(head, foot, RULES)) == "\n".join(RULES)


def test_an_article_that_opens_each_page_stays():
    bodies = [f"Article {number}\n{rule}" for number, rule in enumerate(RULES, 1)]
    assert text_of(printed("Harbour Gazette, page #", "#", bodies)) == "\n".join(bodies)


@pytest.mark.parametrize("page", ["Article #\n{}", "# §\n{}", "Artículo # bis\n{}", "{}\nArticle #"])
def test_labels_that_count_like_the_pages_stay(page):
    bodies = [page.format(rule).replace("#", str(number)) for number, rule in enumerate(RULES, 1)]
    assert text_of(printed("Harbour Gazette, page #", "", bodies)) == "\n".join(bodies)


def test_articles_with_the_same_words_at_the_foot_of_pages_stay():
    bodies = [f"{rule}\nArticle {3 * number}\nRepealed by Law 12." for number, rule in enumerate(RULES, 1)]
    assert text_of(printed("", "#", bodies)) == "\n".join(bodies)


def test_rows_that_differ_only_in_their_figures_stay():
    bodies = [f"{rule}\nQuota of {number * 37} tonnes" for number, rule in enumerate(RULES, 1)]
    assert text_of(printed("", "#", bodies)) == "\n".join(bodies)


def test_pages_that_are_copies_keep_their_text():
    assert text_of("\f".join(["\n".join(RULES)] * 3)).count(RULES[1]) == 3


TITLE = "COMMISSION DELEGATED REGULATION (EU) 2031/99 of 3 March 2031 on the weighing of fish"
CONSOLIDATED = f"""02031R0099 — EN — 08.04.2033 — 001.001 — 1
This text is meant purely as a documentation tool.
►B {TITLE}
(OJ L 999, 9.3.2031, p. 1)
Amended by:
►M1
COMMISSION DELEGATED REGULATION (EU) 2033/98 of 4 April 2033
02031R0099 — EN — 08.04.2033 — 001.001 — 2
{TITLE}
▼M1
Article 1
The master shall weigh ►M1 all cod ◄, and record it.
"""


@pytest.mark.parametrize(
    "source",
    [
        CONSOLIDATED.encode(),
        unicodedata.normalize("NFD", CONSOLIDATED).replace("\n", "\r\n").encode("utf-16"),
        CONSOLIDATED.replace("2033\n", "2033\n\f").encode(),
        html(re.sub("(.+)", r"<p>\1</p>", CONSOLIDATED)),
    ],
    ids=["text", "utf-16", "pages", "html"],
)
def test_a_consolidated_text_is_its_base_act_in_every_format(source):
    document = read_document(source)
    assert document.text == f"{TITLE}\nArticle 1\nThe master shall weigh all cod, and record it."
    assert (document.title, document.celex, document.published) == (TITLE, "32031R0099", date(2031, 3, 9))


def test_a_repealed_act_that_is_only_a_cover_loses_its_disclaimer():
    document = read_document(CONSOLIDATED.partition("Amended")[0].encode())
    assert document.text.startswith(TITLE) and "documentation" not in document.text
    assert (document.celex, document.published) == ("32031R0099", date(2031, 3, 9))


def test_a_raised_letter_that_stands_apart_does_not_hide_the_number():
    title = "RÈGLEMENT (CE) N o 300/2008 DU CONSEIL du 11 mars 2008"
    assert read_document(html(f'<p class="doc-ti">{title}</p>')).celex == "32008R0300"


def xml(*elements):
    return f"<law><p>{RULES[3]} {RULES[3]}</p><part>{''.join(elements)}</part></law>"


@pytest.mark.parametrize("tag", ["version", "Fassung", 'section id="s1"'])
def test_of_several_wordings_the_one_in_force_is_read(tag):
    days = ["2011-01-01", "2001-01-01", "2099-01-01"]
    wordings = [f'<{tag} validFrom="{day}">{RULES[n]}</{tag.split()[0]}>' for n, day in enumerate(days)]
    assert text_of(xml(*wordings)).splitlines()[1:] == RULES[:1]


def test_provisions_that_began_on_different_days_are_all_read():
    sections = [f'<section id="s{n}" validFrom="200{n}-01-01">{RULES[n]}</section>' for n in range(3)]
    assert text_of(xml(*sections)).splitlines()[1:] == RULES[:3]


def test_html_in_xml_is_html():
    held = f"<a><![CDATA[<p>{RULES[0]}</p><script>]]></a><a>{RULES[1]}&lt;br&gt;{RULES[2]}</a><a>1 &lt; 2</a>"
    assert text_of(xml(held)).splitlines()[1:] == [*RULES[:3], "1 < 2"]


@pytest.mark.parametrize(
    ("style", "body", "expected"),
    [
        ("", 'Scope<span style="DISPLAY: block">Of it</span>', "Scope\nOf it"),
        ("/* } */ h1, span.a { display: block }", 'Scope<span class="a">Of it</span>', "Scope\nOf it"),
        ("", '<span class="a">Rule 1</span><span class="b">Scope</span>', "Rule 1 Scope"),
        ("", '<span class="a">S</span><span class="b">cope</span>', "Scope"),
        (".a { display: none }", '<p>Scope</p><p class="a b">Menu</p>', "Scope"),
        (".a { display: none }", '<p>Scope</p><p class="a">Law</p><script></script>', "Scope\nLaw"),
        ("@media print { i {} .a { display: none } }", '<p>Scope</p><p class="a">Law</p>', "Scope\nLaw"),
        (
            ".a { display: none } .a:target { display: block }",
            '<p>Scope</p><p class="a">Law</p>',
            "Scope\nLaw",
        ),
    ],
)
def test_a_page_reads_as_its_styles_show_it(style, body, expected):
    assert text_of(html(body, f"<style>{style}</style>")) == expected


@pytest.mark.parametrize(
    ("language", "opening"),
    [
        ("pl", "Ustawa o ratyfikacji Konwencji o ważeniu ryb\nWyraża się zgodę na dokonanie przez Prezydenta "
         "Rzeczypospolitej ratyfikacji Konwencji, której tekst brzmi następująco:"),
        ("de", "Gesetz zu dem Übereinkommen über das Wiegen von Fisch\nDem Übereinkommen wird zugestimmt. Es "
         "wird nachstehend mit einer amtlichen Übersetzung veröffentlicht."),
        ("en", "Ratification of the Convention on the weighing of fish"),
    ],
)  # fmt: skip
def test_a_ratification_is_in_the_language_of_the_law(language, opening):
    assert read_document("\n".join([opening, *RULES * 30]).encode()).language == language
