"""The title is the best-scoring block of the opening. The texts are model-written."""

import textwrap
import unicodedata

import pytest

from lexstream.pipelines.reading.reader import read_document
from lexstream.pipelines.text import title_wording
from tests.pipelines.reading.builders import docx, pdf

OPENINGS = [  # what stands above the title, the title, and what follows it
    (
        "HARBOUR AUTHORITY OF NORTHPORT\n4 Quay Street\nTel. 0100 200 300",
        "Fishing Harbours (Lighting) Act 2031",
        "Section 1\nEvery quay is lit at night.",
    ),
    (
        "Avis juridique important\n|\n32031L0099",
        "Directive 2031/99/CE du Conseil\ndu 3 mars 2031\nrelative à l'éclairage des ports",
        "LE CONSEIL DE L'UNION EUROPÉENNE,\nvu le traité,",
    ),
    (
        "Landesgesetzblatt\nJahrgang 2031\nAusgegeben am 9. März 2031",
        "Verordnung vom 3. März 2031 über die Beleuchtung der Fischereihäfen und\nüber die Lampen",
        "gestützt auf Artikel 4 des Hafengesetzes vom 1. Mai 2030,\nverordnet:",
    ),
    (
        "ΕΛΛΗΝΙΚΗ ΔΗΜΟΚΡΑΤΙΑ\nΥΠΟΥΡΓΕΙΟ ΝΑΥΤΙΛΙΑΣ\nΠειραιάς, 3 Μαρτίου 2031\nΑρ. Πρωτ.: 991",
        "ΘΕΜΑ: «Φωτισμός των αλιευτικών καταφυγίων και\nέλεγχος των λαμπτήρων»",
        "Ο ΥΠΟΥΡΓΟΣ ΝΑΥΤΙΛΙΑΣ\nΈχοντας υπόψη:",
    ),
    (
        "SBÍRKA ZÁKONŮ\nRočník 2031\nStrana 991",
        "ZÁKON\nze dne 3. března 2031\no osvětlení rybářských přístavů",
        "Parlament se usnesl na tomto zákoně:\n§ 1",
    ),
    (  # a language that was not learnt from
        "STJÓRNARTÍÐINDI\nNr. 99\n9. mars 2031",
        "Lög nr. 99/2031 frá 3. mars 2031 um lýsingu í fiskihöfnum",
        "1. gr.\nAllar bryggjur skulu lýstar að nóttu.",
    ),
]


@pytest.mark.parametrize(("above", "title", "below"), OPENINGS)
@pytest.mark.parametrize(("line_end", "form"), [("\n", "NFC"), ("\r\n", "NFD")])
def test_the_title_is_found_below_a_letterhead_and_no_line_is_lost(above, title, below, line_end, form):
    text = unicodedata.normalize(form, f"{above}\n{title}\n{below}".replace("\n", line_end))
    document = read_document(text.encode())
    assert document.title == title.replace("\n", " ")
    assert document.text == f"{document.title}\n{above}\n{below}"


@pytest.mark.parametrize("first", ["Cod", "Notes from the harbour", "Article 7"])
def test_the_first_line_stands_in_where_nothing_reads_like_a_title(first):
    text = f"{first}\nEvery quay is lit at night, and its lamps are inspected once a year.\nSo is every pier."
    document = read_document(text.encode())
    assert (document.title, document.text) == (first, text)


GDPR = "Regulation (EU) 2016/679 of the European Parliament and of the Council"


@pytest.mark.parametrize("width", [72, 999])
@pytest.mark.parametrize("gap", ["\n", "\n\n"])
@pytest.mark.parametrize(
    ("title", "sentence"),
    [
        ("Privacy policy", f"{GDPR} applies to this text."),
        (
            "Harbour Dues",
            f"{GDPR} of 27 April 2016 on the protection of natural persons applies to our files.",
        ),
        ("HARBOUR DUES", "Directive 2006/112/EC exempts these services from VAT."),
        ("Droits de port", "Le règlement (UE) 2016/679 du Parlement européen et du Conseil les encadre."),
        ("Hafengebühren", "Verordnung (EU) 2016/679 des Europäischen Parlaments findet Anwendung."),
    ],
)
def test_a_sentence_that_cites_an_act_is_no_title(title, sentence, gap, width):
    text = gap.join([title, textwrap.fill(sentence, width)])
    assert read_document(text.encode()).title == title


@pytest.mark.parametrize("title", ["HARBOUR DUES AND\nPILOTAGE CHARGES", "NORTHPORT HARBOUR\nBYELAWS 2031"])
def test_a_title_in_capitals_runs_over_two_lines(title):
    text = f"{title}\nEvery quay is lit at night, and its lamps are inspected."
    assert read_document(text.encode()).title == title.replace("\n", " ")


def test_a_full_stop_ends_a_title_where_a_sentence_follows():
    title = "Council Regulation (EU) 2031/77 on cod."
    assert read_document(f"{title}\nCod is scarce.".encode()).title == title


def test_a_councils_name_loses_to_the_heading_below_it():
    council = "Northport Borough Council"
    page = f"<html><title>{council}</title><h1>{council}</h1><h2>Harbour Byelaws 2031</h2><p>Pay.</p></html>"
    assert read_document(page.encode()).title == "Harbour Byelaws 2031"


def test_a_text_that_opens_with_its_title_has_no_other_line_judged(monkeypatch):
    judged, features = [], title_wording.opening_features

    def noting(lines, place):
        judged.append(place)
        return features(lines, place)

    monkeypatch.setattr(title_wording, "opening_features", noting)
    read_document(b"Council Regulation (EU) 2031/77 on cod")
    read_document(b"Council Regulation (EU) 2031/77 on cod\n" + b"Cod is scarce.\n" * 100)
    assert judged == [0]


@pytest.mark.parametrize(
    ("body", "title"),
    [
        ("<p>Print</p><h1>Contents</h1><p>Fishing Harbours Act 2031</p>", "Fishing Harbours Act 2031"),
        ("<p>Home</p>" * 60 + "<h1>Lights on<br>the quays</h1>", "Lights on the quays"),
    ],
)
def test_a_pages_heading_counts_but_its_wording_does_too(body, title):
    page = f"<html><title>Laws online</title><body>{body}<p>Every quay is lit at night.</p></body></html>"
    assert read_document(page.encode()).title == title


def test_a_markdown_heading_outweighs_the_line_above_it():
    text = "Harbour notes\n\n# Lights on the quays\n\nEvery quay is lit at night."
    assert read_document(text.encode()).title == "Lights on the quays"


def printed(*lines, trailer=b""):
    """A PDF of lines, each with its size in points."""
    drawn = (
        b"BT /F %d Tf 50 %d Td (%s) Tj ET" % (size, 780 - 30 * row, text)
        for row, (size, text) in enumerate(lines)
    )
    return pdf(b"\n".join(drawn), trailer=trailer)


def test_larger_type_marks_a_pdfs_title_and_its_end():
    body = [(10, b"Every quay is lit at night, and its lamps are inspected once a year.")] * 4
    lines = [(10, b"Harbour Office"), (18, b"Rules for Lights"), (18, b"Along the Quays"), *body]
    assert read_document(printed(*lines)).title == "Rules for Lights Along the Quays"


@pytest.mark.parametrize("look", ['<w:sz w:val="36"/>', "<w:b/>"])
def test_larger_or_bold_type_marks_a_word_documents_title_and_its_end(look):
    body = [("", "Every quay is lit at night, and its lamps are inspected once a year.")] * 4
    lines = [
        ("", "Harbour Office"),
        (look, "Rules for Lights"),
        (look, "Along the Quays"),
        (look, "Article 1"),
    ]
    runs = [f"<w:p><w:r><w:rPr>{style}</w:rPr><w:t>{text}</w:t></w:r></w:p>" for style, text in lines + body]
    assert read_document(docx("".join(runs))).title == "Rules for Lights Along the Quays"


@pytest.mark.parametrize("name", [b"(Microsoft Word - draft 3 final.doc)", b"<FEFFD800>", b"(   )"])
def test_a_pdfs_title_property_that_is_no_title_is_passed_over(name):
    file = printed((10, b"Cod"), (10, b"Every quay is lit at night."), trailer=b"/Info<</Title%s>>" % name)
    assert read_document(file).title == "Cod"
