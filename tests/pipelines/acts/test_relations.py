import json

import pytest

from lexstream.pipelines.acts.identity import identify
from lexstream.pipelines.acts.relations import relations_of
from lexstream.pipelines.reading import read_document
from lexstream.schemas.results import Relation
from tests.support.environment import shared

OWN = "Regulation (EU) 2024/9 of the Council of 3 May 2024"
GREEK_LAW = "ΝΟΜΟΣ ΥΠ’ ΑΡΙΘ. 4624"


def document(title, text="Europe.", language="en"):
    return read_document(json.dumps({"title": title, "text": text, "language": language}).encode())


def found(*arguments):
    read = document(*arguments)
    return ", ".join(f"{each.type} {each.act}" for each in relations_of(read, identify(read).act))


@pytest.mark.parametrize(
    ("subject", "relations"),
    [
        (
            "amending Council Directive 93/13/EEC and repealing Directives 85/577/EEC and 97/7/EC",
            "amends 31993L0013, repeals 31985L0577, repeals 31997L0007",
        ),
        (
            "amending Regulation (EC) No 1/2003 implementing Directives 95/46/EC and 97/7/EC",
            "amends 32003R0001",
        ),
        (
            "amending Regulation (EU) 2017/565 supplementing Directive 2014/65/EU on markets",
            "amends 32017R0565",
        ),
        (
            "amending Directive 2004/109/EC on transparency, and Commission Directive 2007/14/EC on rules",
            "amends 32004L0109, amends 32007L0014",
        ),
        (
            "supplementing Regulation (EU) 2019/2144 on cars and amending Annex II to that Regulation",
            "supplements 32019R2144, amends 32019R2144",
        ),
        ("correcting Regulation (EU) No 625/2014", "corrects 32014R0625, amends 32014R0625"),
        ("laying down rules for the application of Directive 2003/87/EC", "supplements 32003L0087"),
        ("repealing Article 4 of Directive 95/46/EC", "amends 31995L0046"),
        ("amending the list referred to in Directive 95/46/EC", ""),
        ("derogating from Implementing Regulation (EU) No 809/2014", ""),
    ],
)
def test_a_title_says_what_its_act_does(subject, relations):
    assert found(f"{OWN} {subject}") == relations


SUBJECTS = {
    "fr": "modifiant la directive 93/13/CEE du Conseil et abrogeant la directive 97/7/CE",
    "de": "zur Abänderung der Richtlinie 93/13/EWG sowie zur Aufhebung der Richtlinie 97/7/EG",
    "es": "por la que se modifica la Directiva 93/13/CEE y se deroga la Directiva 97/7/CE",
    "el": "για την τροποποίηση της οδηγίας 93/13/ΕΟΚ και την κατάργηση της οδηγίας 97/7/ΕΚ",
    "pl": "zmieniająca dyrektywę Rady 93/13/EWG oraz uchylająca dyrektywę 97/7/WE",
    "cs": "kterou se mění směrnice Rady 93/13/EHS a zrušuje směrnice 97/7/ES",
    "fi": "neuvoston direktiivin 93/13/ETY muuttamisesta sekä direktiivin 97/7/EY kumoamisesta",
    "hu": "a 93/13/EGK tanácsi irányelv módosításáról és a 97/7/EK irányelv hatályon kívül helyezéséről",
}


@pytest.mark.parametrize(("language", "subject"), SUBJECTS.items())
def test_titles_are_read_in_other_languages(language, subject):
    title = f"Directive 2011/83/EU, {subject}"
    read = document(title, language=language)
    relations = [(each.type, each.act) for each in relations_of(read, "32011L0083")]
    assert relations == [("amends", "31993L0013"), ("repeals", "31997L0007")]


@pytest.mark.parametrize(
    ("article", "relations"),
    [
        ("Directives 85/577/EEC and 97/7/EC are repealed.", "repeals 31985L0577, repeals 31997L0007"),
        (
            "Directive 97/7/EC, as amended by Directive 2002/65/EC on credit and by Directive 2005/29/EC, "
            "is repealed. References to Directive 95/46/EC shall stand.",
            "repeals 31997L0007",
        ),
        ("Without prejudice to Directive 95/46/EC, Directive 97/7/EC is repealed.", "repeals 31997L0007"),
        ("Articles 3 and 4 of Directive 97/7/EC are repealed.", "amends 31997L0007"),
        (
            "In Directive 93/13/EEC, the following is inserted:\n‘Directive 97/7/EC is repealed.’",
            "amends 31993L0013",
        ),
        (
            "1. The following are repealed:\n(a) Directive 85/577/EEC;\n(b) Article 2 of Directive 97/7/EC.\n"
            "2. Directive 95/46/EC shall apply.",
            "repeals 31985L0577, amends 31997L0007",
        ),
        ("Directive 95/46/EC, as amended, shall apply.", ""),
        ("Where a permit under Directive 95/46/EC is amended, the holder shall be told.", ""),
        ("Permits issued pursuant to Directive 95/46/EC shall be replaced.", ""),
        ("This Regulation is without prejudice to Directive 95/46/EC, which was repealed in 2018.", ""),
        ("The fee is added to the costs listed in Directive 95/46/EC.", ""),
    ],
)
def test_an_article_says_what_its_act_does(article, relations):
    assert found(OWN, f"Article 1\n{article}\nArticle 2\nIt shall apply from June.") == relations


@pytest.mark.parametrize(
    ("subject", "article", "relations"),
    [
        ("Ενσωμάτωση της Οδηγίας (ΕΕ) 2016/680.", "Ισχύει.", "transposes 32016L0680"),
        (
            "Τροποποίηση του π.δ. 65/2014 «Εφαρμογή του ν. 2040/1992» (Α΄ 108).",
            "Ισχύει.",
            "amends gr:pd/2014/65",
        ),
        ("Δεδομένα.", "Σκοπός είναι η ενσωμάτωση της Οδηγίας 2009/16/ΕΚ.", "transposes 32009L0016"),
        ("Δεδομένα.", "Ο ν. 2472/1997 (Α΄ 50) καταργείται.", "repeals gr:law/1997/2472"),
        ("Δεδομένα.", "Από τη δημοσίευση του παρόντος καταργείται το π.δ. 441/90.", "repeals gr:pd/1990/441"),
        ("Δεδομένα.", "Η παρ. 2 του άρθρου 5 του ν. 4172/2013 καταργείται.", "amends gr:law/2013/4172"),
        ("Δεδομένα.", "Εφαρμόζεται ο ν. 4172/2013, όπως τροποποιήθηκε με τον ν. 4223/2013.", ""),
    ],
)
def test_a_greek_law_changes_greek_acts_and_transposes_directives(subject, article, relations):
    assert (
        found(f"{GREEK_LAW} {subject}", f"Άρθρο 1\n{article}\nΆρθρο 2\nΙσχύει από σήμερα.", "el") == relations
    )


@pytest.mark.parametrize(
    ("title", "relations"),
    [
        ("Corrigendum to Regulation (EU) 2016/679 repealing Directive 95/46/EC", "corrects 32016R0679"),
        ("Proposal for a Regulation amending Regulation (EU) 2016/679", ""),
        ("Summary of the rules repealing Directive 95/46/EC", ""),
        (
            "Implementing Regulation (EU) 2024/9 of 3 May 2024 on forms under Directive 2014/65/EU",
            "supplements 32014L0065",
        ),
    ],
)
def test_what_kind_of_document_it_is_decides_what_it_can_do(title, relations):
    assert (
        found(title, "Article 1\nThe Commission shall inform the Union.\nArticle 2\nIt applies.") == relations
    )


def test_a_national_law_transposes_but_amends_no_act_of_the_union():
    title = "Gesetz zur Umsetzung der Richtlinie (EU) 2019/1937 und zur Änderung der Richtlinie 95/46/EG"
    assert (
        found(title, "§ 1\nDer Bundestag hat das Gesetz beschlossen.\n§ 2\nEs gilt.", "de")
        == "transposes 32019L1937"
    )


def test_a_relation_names_the_article_that_says_so():
    read = read_document(shared("data/files/more/oj2011_32011L0083_en.pdf").read_bytes())
    assert [(each.type, each.act, each.location) for each in relations_of(read, "32011L0083")] == [
        ("repeals", "31985L0577", "Article 31"),
        ("repeals", "31997L0007", "Article 31"),
        ("amends", "31993L0013", "Article 32"),
        ("amends", "31999L0044", "Article 33"),
    ]


def test_what_cellar_states_of_an_act_outranks_the_text():
    read = document(f"{OWN} amending Directive 93/13/EEC and repealing Directives 85/577/EEC and 97/7/EC")
    stated = [Relation(type="amends", act="31997L0007"), Relation(type="amends", act="31993L0013")]
    assert [(each.type, each.act, each.location) for each in relations_of(read, "32024R0009", stated)] == [
        ("amends", "31997L0007", None),
        ("amends", "31993L0013", "title"),
        ("repeals", "31985L0577", "title"),
    ]


@pytest.mark.parametrize(
    ("article", "relations"),
    [
        ("Without prejudice to paragraphs 2 and 3, Directive 95/46/EC is repealed.", "repeals 31995L0046"),
        ("On the date referred to in Article 9, Directive 95/46/EC is repealed.", "repeals 31995L0046"),
        (
            "Subject to Article 2, Article 3, point (a), of Directive 95/46/EC is repealed.",
            "amends 31995L0046",
        ),
        (f"This is the Directive 95/46/EC number, {'of the trader, ' * 15}for value added tax.", ""),
    ],
)
def test_a_clause_beside_the_statement_changes_nothing(article, relations):
    assert found(OWN, f"Article 1\n{article}\nArticle 2\nIt applies.") == relations
