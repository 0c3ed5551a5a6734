from datetime import date

import pytest

from lexstream.pipelines.acts.identity import Identity, identify, part_of
from lexstream.pipelines.reading import read_document
from tests.support.environment import shared

BODY = "\nArticle 1\nThe Member States shall inform the Commission.\nArticle 2\nIt shall apply in the Union."
GDPR = Identity("32016R0679", "Regulation (EU) 2016/679", date(2016, 4, 27))
GDPR_TITLES = """
    Регламент (ЕС) 2016/679 на Европейския парламент и на Съвета от 27 април 2016 година
    Nařízení Evropského parlamentu a Rady (EU) 2016/679 ze dne 27. dubna 2016
    Europa-Parlamentets og Rådets forordning (EU) 2016/679 af 27. april 2016
    Verordnung (EU) 2016/679 des Europäischen Parlaments und des Rates vom 27. April 2016
    Κανονισμός (ΕΕ) 2016/679 του Ευρωπαϊκού Κοινοβουλίου και του Συμβουλίου, της 27ης Απριλίου 2016
    Regulation (EU) 2016/679 of the European Parliament and of the Council of 27 April 2016
    Reglamento (UE) 2016/679 del Parlamento Europeo y del Consejo, de 27 de abril de 2016
    Euroopa Parlamendi ja nõukogu määrus (EL) 2016/679, 27. aprill 2016
    Euroopan parlamentin ja neuvoston asetus (EU) 2016/679, annettu 27 päivänä huhtikuuta 2016
    Règlement (UE) 2016/679 du Parlement européen et du Conseil du 27 avril 2016
    Rialachán (AE) 2016/679 ó Pharlaimint na hEorpa agus ón gComhairle an 27 Aibreán 2016
    Uredba (EU) 2016/679 Europskog parlamenta i Vijeća od 27. travnja 2016.
    Az Európai Parlament és a Tanács (EU) 2016/679 rendelete (2016. április 27.)
    Regolamento (UE) 2016/679 del Parlamento europeo e del Consiglio, del 27 aprile 2016
    2016 m. balandžio 27 d. Europos Parlamento ir Tarybos reglamentas (ES) 2016/679
    Eiropas Parlamenta un Padomes Regula (ES) 2016/679 (2016. gada 27. aprīlis)
    Regolament (UE) 2016/679 tal-Parlament Ewropew u tal-Kunsill tas-27 ta' April 2016
    Verordening (EU) 2016/679 van het Europees Parlement en de Raad van 27 april 2016
    Rozporządzenie Parlamentu Europejskiego i Rady (UE) 2016/679 z dnia 27 kwietnia 2016 r.
    Regulamento (UE) 2016/679 do Parlamento Europeu e do Conselho, de 27 de abril de 2016
    Regulamentul (UE) 2016/679 al Parlamentului European și al Consiliului din 27 aprilie 2016
    Nariadenie Európskeho parlamentu a Rady (EÚ) 2016/679 z 27. apríla 2016
    Uredba (EU) 2016/679 Evropskega parlamenta in Sveta z dne 27. aprila 2016
    Europaparlamentets och rådets förordning (EU) 2016/679 av den 27 april 2016
"""


def identity_of(text):
    return identify(read_document(text.encode()))


@pytest.mark.parametrize("title", GDPR_TITLES.strip().split("\n    "))
def test_every_language_of_an_act_has_the_same_identity(title):
    assert identity_of(title) == GDPR


@pytest.mark.parametrize(
    ("title", "act", "citation"),
    [
        ("RÈGLEMENT (CE) N o 300/2008 DU CONSEIL", "32008R0300", "Regulation (EC) No 300/2008"),
        ("VERORDNUNG ( EWG ) Nr . 1026/91 DES RATES", "31991R1026", "Regulation (EEC) No 1026/91"),
        ("Nõukogu määrus (EÜ) nr 2046/97", "31997R2046", "Regulation (EC) No 2046/97"),
        ("SIXTH COUNCIL DIRECTIVE of 17 December 1982 (82/891/EEC)", "31982L0891", "Directive 82/891/EEC"),
        ("2004/223/EC: Council Decision of 26 February 2004", "32004D0223", "Decision 2004/223/EC"),
        ("Decision No 1313/2013/EU of the Council", "32013D1313", "Decision No 1313/2013/EU"),
        ("Beschluss (GASP) 2022/266 des Rates", "32022D0266", "Decision (CFSP) 2022/266"),
        ("Décision-cadre 2002/584/JAI du Conseil", "32002F0584", "Framework Decision 2002/584/JHA"),
        ("Corrigendum to Regulation (EU) 2016/679 of 27 April 2016", None, None),
        ("Proposal for a Regulation amending Regulation (EU) 2016/679", None, None),
        ("Verordnung zur Durchführung der Verordnung (EU) 2016/679", None, None),
        ("Decision No 1/2020 of the Joint Committee of 3 May 2020", None, None),
    ],
)
def test_an_act_is_known_by_its_own_number_alone(title, act, citation):
    assert identity_of(title + BODY)[:2] == (act, citation)


@pytest.mark.parametrize(
    "text",
    [
        "Regulation (EU) 2016/679: what it means for shops\nShops must tell their customers what they store.",
        "Ν. 4330/2015: τι αλλάζει για τους εργοδότες\nΟι εργοδότες υποβάλλουν τη δήλωση έως τον Ιούλιο.",
    ],
)
def test_a_commentary_is_not_the_act_that_it_names(text):
    assert identity_of(text) == Identity()


@pytest.mark.parametrize(
    "head", ["02011L0083 — EN — 28.05.2022 — 002.001", "2011L0083 — EN — 28.05.2022 — 002.001"]
)
def test_a_consolidated_text_has_its_base_act_and_its_own_date(head):
    identity = identity_of(f"{head}\nDIRECTIVE 2011/83/EU of 25 October 2011 on consumer rights{BODY}")
    assert identity == ("32011L0083", "Directive 2011/83/EU", date(2022, 5, 28))


def test_the_number_that_a_text_was_fetched_under_outranks_its_title():
    document = read_document(f"DIRECTIVE 2010/45/EU of 7 July 2010{BODY}".encode())
    assert identify(document, "02010L0053-20100826") == (
        "32010L0053",
        "Directive 2010/53/EU",
        date(2010, 8, 26),
    )


@pytest.mark.parametrize(
    ("file", "act", "day"),
    [
        ("files/eu/formex_consolidated_CL2016R0679EN0000020.0001.xml", "32016R0679", date(2016, 5, 4)),
        ("files/eu/consolidated-old_31971R2821_en.xhtml", "31971R2821", date(2004, 5, 1)),
        ("files/eu/summary_LEGISSUM-230401_1_en.html", None, None),
        ("files/more/proposal_52022PC0165_en.pdf", "52022PC0165", date(2022, 4, 8)),
        ("files/greek/fek_A59_2015_law4330.pdf", "gr:law/2015/4330", date(2015, 6, 16)),
    ],
)
def test_published_files_are_identified(file, act, day):
    identity = identify(read_document(shared(f"data/{file}").read_bytes()))
    assert (identity.act, identity.version_date) == (act, day)


def test_each_act_of_a_gazette_has_its_own_id():
    issue = read_document(shared("data/files/greek/fek_A94_2003_legacy_font.pdf").read_bytes())
    assert identify(issue).act is None
    assert [identify(part_of(issue, act)).act for act in issue.acts] == ["gr:pd/2003/99", "gr:pd/2003/100"]


@pytest.mark.parametrize(
    ("heading", "sentence", "act"),
    [
        ("ΝΟΜΟΣ ΥΠ’ ΑΡΙΘ. 4330", "", "gr:law/2015/4330"),
        ("ΠΡΟΕΔΡΙΚΟ ΔΙΑΤΑΓΜΑ ΥΠ’ ΑΡΙΘΜ. 72", "Αθήνα, 19 Μαΐου 2012\nΟ ΠΡΟΕΔΡΟΣ", "gr:pd/2012/72"),
        ("ΠΡΟΕΔΡΙΚΟ ΔΙΑΤΑΓΜΑ ΥΠ’ ΑΡΙΘΜ. 2", "Αθήνα, 28 Δεκεμβρίου 2012\nΟ ΠΡΟΕΔΡΟΣ", "gr:pd/2013/2"),
        ("ΠΡΟΕΔΡΙΚΟ ΔΙΑΤΑΓΜΑ ΥΠ’ ΑΡΙΘΜ. 90", "Την 163/2021 γνωμοδότηση του ΣτΕ.", "gr:pd/2021/90"),
        ("ΠΡΟΕΔΡΙΚΟ ΔΙΑΤΑΓΜΑ ΥΠ’ ΑΡΙΘΜ. 9", "Την 263/2021 γνωμοδότηση του ΣτΕ.", "gr:pd/2022/9"),
        ("ΠΡΟΕΔΡΙΚΟ ΔΙΑΤΑΓΜΑ ΥΠ’ ΑΡΙΘΜ. 90", "Το άρθρο 20 του ν. 2503/1997.", None),
    ],
)
def test_a_greek_act_without_its_masthead_takes_its_year_from_what_shows_it(heading, sentence, act):
    text = f"{heading}\nΟργάνωση των υπηρεσιών.\nΟ ΠΡΟΕΔΡΟΣ ΤΗΣ ΕΛΛΗΝΙΚΗΣ ΔΗΜΟΚΡΑΤΙΑΣ\n{sentence}"
    assert identity_of(text).act == act
