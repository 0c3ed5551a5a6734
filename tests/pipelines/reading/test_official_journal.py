"""The layouts of the Official Journal, of proposals and of the EUR-Lex site, around an invented act."""

import csv
from datetime import date
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lexstream.pipelines.errors import RejectedError
from lexstream.pipelines.reading import read_document
from lexstream.pipelines.reading.celex import celex_from_title
from lexstream.pipelines.reading.garbage import lacks_common_words
from tests.pipelines.reading.builders import ENGLISH, html, page, paragraphs, pdf, rejection

WORDINGS = list(
    csv.DictReader(Path(__file__).with_name("journal_wordings.tsv").read_text().splitlines(), delimiter="\t")
)
ELI = "ELI: http://data.europa.eu/eli/reg_impl/2031/77/oj"
TITLE = "{heading}\n{adopted}\n{subject}\nGadus morhua (COD)"
BODY = ["{authority}\nAlpha.", "Beta.\nDE 1.1.2032", "Gamma."]
LAYOUTS = {
    "until 2023": [
        f"II\n(Non-legislative acts)\nREGULATIONS\n{TITLE}\n{BODY[0]}\n{{date}} {{language}} {{name}} L 12/1",
        f"{BODY[1]}\nL 12/2 {{name}} {{date}} {{language}}",
        f"{{date}}\n{{language}}\n{{name}}\nL 12/3\n{BODY[2]}",
    ],
    "since 2023": [
        f"{TITLE}\n{BODY[0]}\n{{broken_name}}\n{{language}}\n{{series}}\n2031/77 {{date}}\n{ELI} 1/3",
        f"{BODY[1]}\n{{language}} {{issue}} {{date}}\n2/3 {ELI}",
        f"{{issue}} {{date}}\n{{language}}\n{BODY[2]}\n{ELI} 3/3",
    ],
}
every_language = pytest.mark.parametrize("wording", WORDINGS, ids=lambda wording: wording["language"])


def check_the_act(document, wording):
    title = " ".join(TITLE.format(**wording).split())
    assert (document.title, document.celex, document.published) == (title, "32031R0077", date(2031, 3, 8))
    assert document.text.split("\n") == [title, *"\n".join(BODY).format(**wording).split("\n")]
    assert document.jurisdiction == "EU"


@every_language
@pytest.mark.parametrize("layout", LAYOUTS)
def test_printed_pages_give_the_act_its_number_and_its_date(layout, wording):
    broken_name = "\n".join(wording["name"].rsplit(" ", 1))
    pages = "\f".join(LAYOUTS[layout]).format(broken_name=broken_name, **wording)
    check_the_act(read_document(f"{pages}\f".encode(), language="en"), wording)


@every_language
def test_xhtml_gives_the_same(wording):
    masthead = (
        '<p class="oj-hd-date">{date}</p><p class="oj-hd-lg">{language}</p><p class="oj-hd-ti">{name}</p>'
    )
    body = masthead + paragraphs(TITLE, '<p class="oj-doc-ti">') + paragraphs("\n".join(BODY))
    check_the_act(read_document(html(body.format(**wording)), language="en"), wording)


def test_an_issue_of_the_communities_has_its_number_after_the_title():
    title = "COUNCIL DIRECTIVE\nof 4 May 1992\nrelating to Directive 80/12/EEC\n(92/77/EEC)"
    head = "No L 88/32 Official Journal of the European Communities 18. 5. 92"
    document = read_document(pdf(page(f"{head}\nCOUNCIL\n{title}\nTHE COUNCIL OF THE EUROPEAN COMMUNITIES,")))
    assert (document.celex, document.published) == ("31992L0077", date(1992, 5, 18))
    assert document.title == title.replace("\n", " ")


@pytest.mark.parametrize(
    "head",
    [
        "{}\nEN Official Journal of the European Union8.3.2031L 12/{}",
        "{}\n8.3.2031 [EN] | Official Journal of the European Union L 12/{}",
        "{}\nCEN]\n\nL 12/{}\n\nOfficial Journal of the European Union\n\n8.3.2031\n",
        "{}\nPay Official Journal\nof the European Union\n\nEN\nL series\n\n2031/{}\n\n8.3.2031",
        "{} 8.3.2031 EN Official Journal of the European Union L 12/{}",
        "{} OJ L, 8.3.2031 EN\nELI: http://data.europa.eu/eli/C/2031/7/oj {}/9",
    ],
    ids=["glued", "by OCR", "by OCR in blocks", "masthead by OCR", "run on", "run on since 2023"],
)
def test_a_head_is_known_however_it_is_spaced(head):
    pages = [head.format(f"{ENGLISH}\n", 1).replace("\n ", "\n"), head.format("It ends here.", 2)]
    document = read_document("\f".join(pages).encode())
    assert (document.text.split(), document.published) == (
        f"{ENGLISH} It ends here.".split(),
        date(2031, 3, 8),
    )


def test_a_printed_page_of_the_journal_loses_its_imprint():
    head = "Official Journal\nof the European Union\nEN\nL series\n2031/12 8.3.2031"
    document = read_document(pdf(page(f"{head}\n{ENGLISH}\nISSN 1977-0677 (electronic edition)")))
    assert document.text == ENGLISH


def test_a_mention_of_the_journal_is_no_running_head():
    text = f"{ENGLISH}\nSee the Official Journal of the European Union L 12/1 of 8.3.2031.\n{ELI})."
    document = read_document(pdf(page(text)))
    assert (document.text, document.celex, document.jurisdiction) == (text, None, None)


@pytest.mark.parametrize(
    ("title", "celex"),
    [
        ("Règlement (CE) no 2016/2006 de la Commission", "32006R2016"),
        ("Regulamento (UE) n.º 1308/2013 do Parlamento Europeu", "32013R1308"),
        ("Neuvoston asetus (ETY) N:o 1768/92", "31992R1768"),
        ("Регламент (ЕО) № 44/2001 на Съвета", "32001R0044"),
        ("Nařízení Komise v přenesené pravomoci (EU) č. 604/2014", "32014R0604"),
        ("A Tanács 2016/2006/EK rendelete", "32006R2016"),
        ("Regulation (EU, Euratom) 2018/1046 of the European Parliament", "32018R1046"),
        ("Dyrektywa Parlamentu Europejskiego i Rady 2011/83/UE", "32011L0083"),
        ("Decision No 1313/2013/EU of the European Parliament", "32013D1313"),
        ("Beschluss (GASP) 2022/266 des Rates", "32022D0266"),
        ("Commission Decision of 12 December 2011 on reuse (2011/833/EU)", "32011D0833"),
        ("Raccomandazione (UE) 2020/518 della Commissione", "32020H0518"),
        ("Council Framework Decision 2002/584/JHA", None),
        ("Rahmenbeschluss 2002/584/JI des Rates", None),
        ("Décision-cadre 2002/584/JAI du Conseil", None),
        ("Commission Decision No 2496/96/ECSC", None),
        ("Decision No 1/2020 of the Joint Committee", None),
        ("Decision of the EEA Joint Committee No 7/2020 amending Annex II", None),
        ("Corrigendum to Regulation (EU) 2016/679", None),
        ("Berichtigung der Verordnung (EU) 2016/679", None),
        ("Commission Notice on Directive 2011/83/EU", None),
        ("Council Regulation amending Regulation (EU) 2022/109", None),
        ("Council Decision of 3 May 2010 under Directive 2003/87/EC", None),
    ],
)
def test_only_an_acts_own_number_spells_its_celex_number(title, celex):
    assert celex_from_title(title) == celex


@pytest.mark.parametrize(
    "title",
    [
        "GEMEINSAME AKTION\nvom 3. Mai 1998\n— vom Rat angenommen —\nüber den Dorsch",
        "ACTION COMMUNE\ndu 3 mai 1998\n— adoptée par le Conseil —\nétablissant un quota\n(refonte)",
        "Komisijos direktyva 2031/77/ES\n2031 m. kovo 3 d.\ndėl menkių\n(Tekstas svarbus EEE)",
    ],
)
def test_a_plain_texts_title_runs_over_its_lines(title):
    assert read_document(f"{title}\n{ENGLISH}".encode()).title == title.replace("\n", " ")


@pytest.mark.parametrize(
    ("letterhead", "title", "celex"),
    [
        (
            "FR FR\nCOMMISSION\nEUROPÉENNE\nBruxelles, le 8.3.2031\nCOM(2031) 7 final\n2031/0008 (COD)",
            "Proposition de\nDIRECTIVE DU PARLEMENT EUROPÉEN ET DU CONSEIL\nsur la mer\nBaltique",
            "52031PC0007",
        ),
        (
            "KOMMISSION DER EUROPÄISCHEN GEMEINSCHAFTEN\nBrüssel, den 08.03.2031\nKOM(2031) 614 endgültig",
            "MITTEILUNG DER KOMMISSION AN DEN RAT\nBericht zur Verordnung über den Dorsch",
            "52031DC0614",
        ),
        (
            "EUROPEAN\nCOMMISSION\nStrasbourg, 8.3.2031\nSWD(2031) 12 final",
            "COMMISSION STAFF WORKING DOCUMENT\nThe state of cod",
            "52031SC0012",
        ),
        ("EUROPEAN COMMISSION\nBrussels, 8.3.2031\nC(2031) 900 final", "COMMISSION DECISION\non cod", None),
    ],
)
def test_a_commission_documents_cover_gives_its_title_and_date(letterhead, title, celex):
    cover = page(f"{letterhead}\n{title}\n{{SWD(2031) 1 final}} - {{SEC(2031) 2 final}}")
    document = read_document(pdf(cover, page(f"FR 1 FR\n{ENGLISH}")))
    assert document.text == "{}\n{}".format(title.replace("\n", " "), ENGLISH)
    assert (document.celex, document.published) == (celex, date(2031, 3, 8))


def test_a_proposal_without_pages_has_its_title_too():
    title = "Proposal for a\nCOUNCIL REGULATION\non fishing for cod"
    text = f"EUROPEAN COMMISSION\nBrussels, 8.3.2031\nCOM(2031) 7 final\n{title}\nEXPLANATORY MEMORANDUM"
    assert read_document(text.encode()).title == title.replace("\n", " ")


def site(panel):
    return html(
        '<div id="MainContent"><p>Save to My items</p>'
        '<div id="PP1Contents"><p>ABl. L 12 vom 8.3.2031, S. 1</p></div>'
        f'<div id="PPClass_Contents"><p>04.10.30.10</p></div>{panel}<p>Multilingual display</p></div>',
        '<title>Verordnung - 2031/77 - DE - EUR-Lex</title><meta name="WT.z_docID" content="32031R0077">',
    )


NESTED = html(paragraphs(ENGLISH), '<title>L_2031012EN.xml</title><meta name="DC.subject" content="Fish">')
TOP = '<a href="https://example.org/TXT/?uri=CELEX:32031R0077#document1">Top</a>'


@pytest.mark.parametrize(
    "panel",
    [
        '<div id="PP4Contents"><div id="textTabContent"><div id="document1">{}</div></div></div>',
        '<div id="document1"><?xml version="1.0"?>{}</div>',
        '<div id="PP4Contents"><ul class="nav"><li>DOC_1</li></ul>{}</div>',
    ],
)
@pytest.mark.parametrize("act", [paragraphs(ENGLISH), NESTED.decode()], ids=["inline", "a whole document"])
def test_a_page_of_the_site_gives_the_act_alone(panel, act):
    document = read_document(site(panel.format(act + TOP)))
    assert (document.text, document.celex, document.published) == (ENGLISH, "32031R0077", date(2031, 3, 8))


def test_a_page_of_the_site_gives_each_of_its_nested_documents():
    annex = html("<p>The annex.</p>").decode()
    panel = f'<div id="textTabContent"><div id="document1">{NESTED.decode()}</div><div>{annex}</div></div>'
    assert read_document(site(panel)).text == f"{ENGLISH}\nThe annex."


def test_an_old_act_nested_in_the_site_loses_its_banner():
    old = html(f'<div id="banner">Avis juridique</div><div id="TexteOnly">{paragraphs(ENGLISH)}</div>')
    assert read_document(site(f'<div id="textTabContent">{old.decode()}</div>')).text == ENGLISH


@pytest.mark.parametrize(
    "data",
    [
        site(""),
        site('<div id="PP4Contents"><div class="alert alert-info">Only a PDF exists.</div></div>'),
        html(paragraphs(ENGLISH), "<title>Search results - EUR-Lex</title>"),
    ],
    ids=["information", "notice", "search"],
)
def test_a_page_of_the_site_without_the_act_is_metadata_only(data):
    assert rejection(data).code == "metadata_only"


def test_maltese_is_not_taken_for_a_wrong_font():
    sentence = "Il-bastimenti għandhom jirrapportaw il-qabdiet lill-awtorità biex dan ir-reġistru jinżamm. "
    assert not lacks_common_words(sentence * 30)


PIECES = [
    *(value for wording in WORDINGS[::5] for value in wording.values()),
    *(ELI, "L 12/1", "2/3", "I", "(Legislative acts)", "COM(2031) 7 final", "EN 2 EN", "31.2.2031", "\f", ""),
]


@settings(max_examples=300)
@given(st.lists(st.tuples(st.sampled_from(PIECES), st.sampled_from(" \n")), max_size=25))
def test_no_mix_of_heads_costs_a_later_page_its_text(pieces):
    try:
        text = read_document(
            "{}\f{}".format("".join(map("".join, pieces)), ENGLISH).encode(), language="en"
        ).text
    except RejectedError as error:
        assert error.notice.code == "garbled"
    else:
        for line in ENGLISH.split("\n"):  # its title may have moved above the heads
            assert line in text
