"""Greece's law among the other law that is written in Greek. The short texts are invented."""

import gzip
import json

import pytest

from lexstream.pipelines.reading import read_document
from lexstream.pipelines.reading.jurisdiction import jurisdiction_of
from tests.pipelines.reading.builders import akoma_ntoso
from tests.support.acts import AIR
from tests.support.environment import shared

UNION = "Τα κράτη μέλη ενημερώνουν την Επιτροπή της Ευρωπαϊκής Ένωσης για κάθε άδεια αλιείας. " * 5
GREEK_LAWS = "Ο ν. 9999/2020 (ΦΕΚ Α΄ 999) και το π.δ. 999/2021 δημοσιεύθηκαν στην Εφημερίδα της Κυβερνήσεως."


def rows(corpus):
    with gzip.open(shared(f"data/corpora/{corpus}.jsonl.gz"), "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


@pytest.mark.parametrize(
    "opening",
    [
        "Νόμος 9999/2020 Ενσωμάτωση της Οδηγίας 2020/999/ΕΕ",
        "Ν. 9999/2020 - Αλιεία",
        "Π.Δ. 99/2020 Προσαρμογή στην Οδηγία 2020/999/ΕΕ",
        "Προεδρικό Διάταγμα υπ’ αριθμ. 99",
        "15. ΝΟΜΟΘΕΤ.ΔΙΑΤΑΓΜΑ υπ’ αριθ.999",
        "ΠΡΑΞΗ ΝΟΜΟΘΕΤΙΚΟΥ ΠΕΡΙΕΧΟΜΕΝΟΥ",
        "Κοινή Υπουργική Απόφαση 9999/2020",
        "Ο ΠΡΟΕΔΡΟΣ\nΤΗΣ ΕΛΛΗΝΙΚΗΣ ΔΗΜΟΚΡΑΤΙΑΣ\nΈχοντας υπόψη:",
        "ΕΛΛΗΝΙΚΗ ΔΗΜΟΚΡΑΤΙΑ\nΥΠΟΥΡΓΕΙΟ ΟΙΚΟΝΟΜΙΚΩΝ\nΕΓΚΥΚΛΙΟΣ",
        "ΑΔΑ: 9ΩΩΩ4653ΠΓ-ΩΩ9\nΘέμα: Άδειες αλιείας",
        "ΝΟΜΟΣ 9999 Κύρωση της Συμφωνίας με την Κυπριακή Δημοκρατία\nΚΥΠΡΙΑΚΗ ΔΗΜΟΚΡΑΤΙΑ",
        f"Άδειες αλιείας\nΟ ΥΠΟΥΡΓΟΣ ΓΕΩΡΓΙΑΣ\n{UNION}\nΈχοντας υπόψη τον ν. 9999/2020 (Α΄ 999).",
    ],
)
def test_greek_law_is_known_however_often_it_mentions_the_union(opening):
    assert jurisdiction_of(f"{opening}\n{UNION}", "el") == "GR"


@pytest.mark.parametrize(
    "text",
    [
        "Άρθρο 5\nΗ παρ. 2 του άρθρου 7 του ν. 9999/2020 καταργείται.",
        "Άρθρο 5\nΜε απόφαση του Υπουργού Γεωργίας ορίζονται τα δικαιολογητικά.",
        "Σύσταση αλιευτικού καταφυγίου\nΣυνιστάται καταφύγιο, το οποίο λειτουργεί ως Ν.Π.Δ.Δ.",
        "Νόμος για την αλιεία\nΚάθε σκάφος τηρεί ημερολόγιο.",
    ],
)
def test_an_excerpt_is_known_by_its_wording(text):
    assert jurisdiction_of(text, "el") == "GR"


@pytest.mark.parametrize(
    "text",
    [
        f"ΑΠΟΦΑΣΗ ΤΗΣ ΕΠΙΤΡΟΠΗΣ της 1ης Μαΐου 2020 για ενίσχυση που χορήγησε η Ελλάδα\n{GREEK_LAWS}",
        f"Εκτελεστική απόφαση (ΕΕ) 2020/999 του Συμβουλίου\n{GREEK_LAWS}",
        f"{'Ενισχύσεις προς ναυπηγεία. ' * 20}\nΗ ΕΥΡΩΠΑΪΚΗ ΕΠΙΤΡΟΠΗ,\n{GREEK_LAWS}",
        f"ΣΥΝΘΗΚΗ\nΟ ΠΡΟΕΔΡΟΣ ΤΗΣ ΕΛΛΗΝΙΚΗΣ ΔΗΜΟΚΡΑΤΙΑΣ,\nΟ ΠΡΟΕΔΡΟΣ ΤΗΣ ΓΑΛΛΙΚΗΣ ΔΗΜΟΚΡΑΤΙΑΣ,\n{UNION}",
        f"{UNION} Στην Ελλάδα ισχύει ο ν. 9999/2020.",
    ],
)
def test_eu_law_about_greece_is_not_greek_law(text):
    assert jurisdiction_of(text, "el") != "GR"


@pytest.mark.parametrize(
    "opening",
    [
        "Ο περί Αλιείας Νόμος του 2020",
        "ΝΟΜΟΣ 999(Ι) του 2020",
        "Ν. 999(I)/2020",
        "Κ.Δ.Π. 999/2020",
        "ΚΥΠΡΙΑΚΗ ΔΗΜΟΚΡΑΤΙΑ\nΥΠΟΥΡΓΕΙΟ ΓΕΩΡΓΙΑΣ",
        "Νόμος για την αλιεία\nΗ Βουλή των Αντιπροσώπων ψηφίζει ως ακολούθως:",
    ],
)
def test_cypriot_law_is_not_greek_law(opening):
    text = f"{opening}\nΟι άδειες του Ν. 999/1989 ανανεώνονται με απόφαση του Υπουργού."
    assert jurisdiction_of(text, "el") != "GR"


def test_a_ratification_is_in_greek_though_its_treaty_is_not():
    document = read_document(shared("data/reported/small/el_treaty_in_english.txt").read_bytes())
    assert (document.jurisdiction, document.language) == ("GR", "el")


def test_an_english_text_that_cites_the_gazette_is_not_sent_to_a_model_of_greek():
    assert read_document(f"A note on Law 9999 (ΦΕΚ Α΄ 999)\n{AIR}".encode()).jurisdiction != "GR"


def test_the_eus_abbreviation_for_greece_is_understood():
    assert (
        read_document(akoma_ntoso('<meta><FRBRcountry value="el"/></meta><p>Αλιεία</p>')).jurisdiction == "GR"
    )


def test_published_acts_are_known_without_their_titles():
    acts = rows("greek_acts_unlabelled")[::10]
    assert {jurisdiction_of(act["title"], "el") for act in acts} == {"GR"}
    assert sum(jurisdiction_of(act["text"], "el") == "GR" for act in acts) > 0.99 * len(acts)


def test_no_published_eu_act_in_greek_is_taken_for_greek_law():
    acts = [row for row in rows("eu_parallel_domains") if (row["language"], row["split"]) == ("el", "train")]
    assert acts and "GR" not in {jurisdiction_of(act["text"], "el") for act in acts}
