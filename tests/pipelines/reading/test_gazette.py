from lexstream.pipelines.reading import read_document
from tests.pipelines.reading.builders import GREEK

MASTHEAD = "ΕΦΗΜΕΡΙΣ ΤΗΣ ΚΥΒΕΡΝΗΣΕΩΣ\nΤΗΣ ΕΛΛΗΝΙΚΗΣ ΔΗΜΟΚΡΑΤΙΑΣ\nΤΕΥΧΟΣ ΠΡΩΤΟ Αρ. Φύλλου 7\n3 Μαΐου 2010\n"


def decree(number, body=GREEK):
    return (
        f"ΠΡΟΕΔΡΙΚΟ ΔΙΑΤΑΓΜΑ ΥΠ’ ΑΡΙΘ. {number}\nΑλιεία στις λίμνες.\n"
        f"Ο ΠΡΟΕΔΡΟΣ\nΈχοντας υπόψη:\n{body}\nΟ ΥΠΟΥΡΓΟΣ ΓΕΩΡΓΙΑΣ\n"
    )


def test_a_single_act_is_not_split_at_its_formulas_or_at_a_decree_that_it_quotes():
    body = f"{GREEK}\nΤΥΠΟΣ ΠΡΩΤΟΣ\n(1)\n{GREEK}\nΤΥΠΟΣ ΔΕΥΤΕΡΟΣ\n(2)\n{decree(9)}"
    document = read_document((MASTHEAD + decree(1, body)).encode())
    assert document.acts == []
    assert document.title == "ΠΡΟΕΔΡΙΚΟ ΔΙΑΤΑΓΜΑ ΥΠ’ ΑΡΙΘ. 1 Αλιεία στις λίμνες."
    assert (str(document.published), document.jurisdiction) == ("2010-05-03", "GR")


def test_acts_are_found_by_their_headings_where_ocr_lost_their_numbers():
    document = read_document(f"{MASTHEAD}ΠΕΡΙΕΧΟΜΕΝΑ\n{decree(1)}ΔΙΑΤΑΓΜΑΤΑ\n{decree(2)}".encode())
    assert [document.text[act.start : act.end] for act in document.acts] == [
        decree(1).strip(),
        decree(2).strip(),
    ]
    assert document.title == "ΦΕΚ Α΄ 7/2010"


def test_an_act_about_the_printing_house_is_not_cut_short():
    text = (
        MASTHEAD
        + decree(1, f"{GREEK}\nΕΘΝΙΚΟ ΤΥΠΟΓΡΑΦΕΙΟ\n{GREEK}")
        + "ΑΠΟ ΤΟ ΕΘΝΙΚΟ ΤΥΠΟΓΡΑΦΕΙΟ\nΤιμή 2 ευρώ"
    )
    assert read_document(text.encode()).text.endswith(f"{GREEK}\nΟ ΥΠΟΥΡΓΟΣ ΓΕΩΡΓΙΑΣ")


def test_an_annex_after_the_barcode_is_kept():
    text = f"{MASTHEAD}{decree(1)}*01000070305100002*\nΠΑΡΑΡΤΗΜΑ\n{GREEK}"
    assert read_document(text.encode()).text.endswith(f"ΠΑΡΑΡΤΗΜΑ\n{GREEK}")
