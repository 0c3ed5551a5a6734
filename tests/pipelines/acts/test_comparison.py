import json
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lexstream.pipelines.acts import passages
from lexstream.pipelines.acts.comparison import compare
from lexstream.pipelines.acts.redline import redline_of
from lexstream.pipelines.acts.repeals import repeal_in
from lexstream.pipelines.acts.wording import wording_digest
from lexstream.pipelines.reading import read_document
from tests.support.amended_act import ACT, AMENDED, NOTICE, TITLE

GREEK = """ΝΟΜΟΣ ΥΠ’ ΑΡΙΘΜ. 4330
Προστασία των δασών από τις πυρκαγιές.
Άρθρο 1
Η αίτηση υποβάλλεται στη δασική υπηρεσία εντός προθεσμίας (30) εργασίμων ημερών.
Άρθρο 2
Η ισχύς του παρόντος νόμου αρχίζει από τη δημοσίευσή του στην Εφημερίδα της Κυβερνήσεως.
"""
GAUGE = "ANNEX II\nGauges\nA gauge shall be made of steel, and shall be checked in each year.\n"


def read(text):
    return read_document(text.encode())


def changes(old, new):
    segments = [difference.segment for difference in compare(read(old), read(new)).differences]
    return [(segment.kind, segment.number, segment.change) for segment in segments]


def edited(old, new, text=ACT):
    assert old in text
    return text.replace(old, new)


def test_changes_are_listed_in_the_order_of_the_act_with_the_amending_act():
    assert changes(ACT, AMENDED) == [
        ("article", "2", "amended"),
        ("article", "2a", "added"),
        ("article", "3", "deleted"),
    ]
    assert compare(read(ACT), read(AMENDED)).by == ["32021R0077"]
    assert compare(read(AMENDED), read(AMENDED)) == ([], [], False)


@pytest.mark.parametrize(
    "copy",
    [
        edited("‘cod’", "« cod »"),
        edited("by-catch", "by–catch"),
        edited("by-catch", "bycatch"),
        edited("fishing vessels", "fish-\ning vessels"),
        edited("Landing of catches", "LANDING OF CATCHES"),
        edited("fishing", "ﬁshing"),
        edited("1 000", "1\u202f000"),
        edited("2013 (1)", "2013 ( 7 )").replace("(1) OJ", "( 7 ) OJ"),
        edited("2013 (1)", "2013 [3]").replace("(1) OJ", "[3] OJ"),
        edited("(a) ", "a) "),
        edited("Article 3\n", "▼C1\nArticle 3\n").replace("in port", "►M2 in port ◄"),
        "\n".join(textwrap.fill(line, 60) for line in ACT.split("\n")),
    ],
)
def test_layout_is_no_change_and_keeps_the_digest(copy):
    assert changes(ACT, copy) == changes(copy, ACT) == []
    assert wording_digest(read(copy)) == wording_digest(read(ACT))


@pytest.mark.parametrize(
    "copy",
    [
        ACT[: ACT.index("Whereas")] + ACT[ACT.index("Article 1\n") :],
        ACT[: ACT.index("Done at")] + ACT[ACT.index("ANNEX I") :],
        ACT + "( 2 ) Opinion of 3 May 2019 (not yet published in the Official Journal).\n",
        edited(
            "(b) ",
            "(\n1\n) Regulation (EU) No 1380/2013 on the policy\n(OJ L 354,\n28.12.2013, p. 22).\n(b) ",
        ),
        edited("Article 3\n", "CHAPTER II CONTROL OF LANDINGS\nArticle 3\n"),
        edited("Article 2\n", "Art. 2.\n"),
    ],
)
def test_what_a_format_or_a_consolidation_adds_or_leaves_out_is_no_change(copy):
    assert changes(ACT, copy) == changes(copy, ACT) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("1 000", "1 001"),
        ("shall not exceed", "shall exceed"),
        ("2,5 %", "25 %"),
        ("2,5 %", "2,5"),
        ("Article 1(2) and (3)", "Article 1(4) and (3)"),
        ("Article 1(2) and (3)", "Article 1(2) and (4)"),
        ("Article 1(2)", "Article 12"),
        ("-18", "18"),
        ("ten (10) days", "ten (11) days"),
    ],
)
def test_the_smallest_change_of_meaning_is_one(old, new):
    assert changes(ACT, edited(old, new)) == [("article", "2", "amended")]
    assert wording_digest(read(edited(old, new))) != wording_digest(read(ACT))


def test_a_corrected_recital_is_a_change_of_the_preamble():
    assert changes(ACT, edited("is overfished", "is not overfished")) == [("preamble", None, "amended")]


def test_a_reworded_footnote_and_a_newly_listed_act_are_changes():
    noted = ACT + "(*) Other than nets that are narrower than 12 metres.\n"
    listed = ACT + "(9) Directive 92/43/EEC (OJ L 206, 22.7.1992, p. 7).\n"
    assert changes(noted, edited("12 metres", "15 metres", noted)) == [("annex", "I", "amended")]
    assert changes(ACT, listed) == [("annex", "I", "amended")]


@pytest.mark.parametrize(
    "rest",
    ["—", "(deleted)", "Repealed.", "(weggefallen)", "[Repealed by Act 4/2020]", "Landing of catches\n—"],
)
def test_an_article_that_only_holds_its_place_is_deleted(rest):
    new = edited("Landing of catches\nCatches shall be weighed in port.", rest)
    assert changes(ACT, new) == [("article", "3", "deleted")]
    assert changes(new, ACT) == [("article", "3", "added")]
    assert changes(new, edited(f"Article 3\n{rest}\n", "", new)) == []


def test_a_renumbered_annex_is_followed_to_its_new_number():
    inserted = "ANNEX II\nPorts\nCod may be landed in Bergen, in Hull and in Skagen.\n"
    old, new = read(ACT + GAUGE), read(ACT + inserted + GAUGE.replace("II", "III"))
    added, renumbered = compare(old, new).differences
    assert (added.segment.heading, added.segment.change) == ("Ports", "added")
    assert [(old.text[slice(*was)], new.text[slice(*now)]) for was, now in renumbered.passages] == [
        ("II", "III")
    ]


def test_of_two_articles_with_one_number_only_the_changed_one_is_listed():
    old, new = read(ACT), read(edited("weighed", "counted"))
    for document in (old, new):
        document.outline.pieces[3].number = "2"
    (difference,) = compare(old, new).differences
    assert difference.segment.heading == "Landing of catches"


def test_a_text_without_articles_is_compared_whole():
    note = "Notice to mariners\nThe port of Hull is closed to fishing vessels for 12 days."
    assert changes(note, edited("12", "13", note)) == [("text", None, "amended")]
    assert changes(note, edited(" for", "\nfor", note)) == []
    assert changes(note, ACT)[0] == ("text", None, "amended")


def test_a_greek_law_changes_by_its_figures_and_not_by_its_accents():
    assert changes(GREEK, edited("(30)", "(60)", GREEK)) == [("article", "1", "amended")]
    assert changes(GREEK, edited("δασική υπηρεσία", "ΔΑΣΙΚΗ ΥΠΗΡΕΣΙΑ", GREEK)) == []


@pytest.mark.parametrize(
    ("heading", "act"),
    [
        ("Repealed by:", "Regulation (EU) 2023/55 of the European Parliament"),
        ("abrogé par:", "Règlement (UE) 2023/55 de la Commission"),
        ("Aufgehoben durch:", "Verordnung (EU) 2023/55 der Kommission"),
        ("Καταργείται από:", "Κανονισμός (ΕΕ) 2023/55 της Επιτροπής"),
        ("Stavljena izvan snage:", "Uredba Komisije (EU) 2023/55"),
        ("Kehtetuks tunnistatud järgmise aktiga:", "Komisjoni määrus (EL) 2023/55"),
        ("Hatályon kívül helyezte:", "A Bizottság (EU) 2023/55 rendelete"),
        ("Отменен със:", "Регламент (ЕС) 2023/55 на Комисията"),
        ("Imħassar bi:", "Regolament tal-Kummissjoni (UE) 2023/55"),
    ],
)
def test_a_repeal_notice_names_the_repealing_act_and_claims_no_articles(heading, act):
    notice = f"{TITLE}\n(OJ L 12, 3.6.2019, p. 1)\n{heading}\n{act}\nL 9\n1\n4.1.2023"
    assert compare(read(ACT), read(notice)) == ([], ["32023R0055"], True)


@pytest.mark.parametrize(
    "text",
    [
        ACT,
        f"{TITLE}\nThe following are repealed:\nRegulation (EU) 2023/55 of the Council",
        f"{TITLE}\nRepealed acts:\nRegulation (EU) 2016/55 of the Council",
        "Commission Regulation (EU) 2023/55 repealing\nRegulation (EU) 2019/124 on cod",
        "Règlement (UE) 2023/55 de la Commission\nabrogeant le\nrèglement (UE) 2019/124 sur le cabillaud",
    ],
)
def test_an_act_that_repeals_is_no_notice(text):
    assert repeal_in(read(text)) is None
    assert repeal_in(read(NOTICE)) is not None


def test_a_redline_has_the_changed_words_and_little_else():
    old, new = read(ACT), read(edited("1 000", "750"))
    (difference,) = compare(old, new).differences
    runs = redline_of(difference, old.text, new.text)
    assert [run.kind for run in runs][-4:] == ["deleted", "inserted", "same", "gap"]
    assert [run.text for run in runs][-4:-2] == ["1 000", "750"]


WORDS = st.lists(st.sampled_from([*"abcdefghijklmnopqrstuvwxyz", ".", ";"]), max_size=150).map(" ".join)


@settings(max_examples=100, deadline=None)
@given(shared=WORDS, old=WORDS, new=WORDS, exact_words=st.sampled_from([3, 20, 4000]))
def test_the_passages_turn_the_old_text_into_the_new_however_it_is_cut(shared, old, new, exact_words):
    old, new = f"{old} {shared}", f"{shared} {new}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(passages, "EXACT_WORDS", exact_words)
        found = passages.changed_passages(old, (0, len(old)), new, (0, len(new)))
    for (start, end), come in reversed(found):
        old = old[:start] + new[slice(*come)] + old[end:]
    assert old.replace(" ", "") == new.replace(" ", "")


CHAPTERS = edited("Article 3\n", "CHAPTER II\nCONTROL OF LANDINGS\nSection 1\nPorts\nArticle 3\n")


@pytest.mark.parametrize(
    ("old", "new", "segment"),
    [
        ("opportunities for cod", "opportunities for cod and hake", ("title", None)),
        ("fixing the", "sharing the", ("title", None)),
        ("OF LANDINGS", "OF LANDINGS AND SALES", ("heading", "CHAPTER II")),
        ("Ports", "Harbours", ("heading", "Section 1")),
    ],
)
def test_a_reworded_title_or_chapter_heading_is_a_change(old, new, segment):
    reworded = edited(old, new, CHAPTERS)
    assert changes(CHAPTERS, reworded) == changes(reworded, CHAPTERS) == [(*segment, "amended")]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("opportunities for cod", "opportunities for cod (Text with EEA relevance)"),
        ("THE COUNCIL OF", f"Official Journal L 012 , 03/06/2019 P. 0001 - 0002\n{TITLE}\nTHE COUNCIL OF"),
        ("CONTROL OF LANDINGS", "Control of\nlandings"),
        ("Article 4\n", "CHAPITRE II bis\nFINAL PROVISIONS\nArticle 4\n"),
        ("Article 4\n", "SECTION 2 ter\nFinal provisions\n(Articles 3 to 5 of the Code)\nArticle 4\n"),
        ("(a) keep", "2. (a) keep"),
    ],
)
def test_how_a_title_a_heading_or_a_number_is_set_is_no_change(old, new):
    assert changes(CHAPTERS, edited(old, new, CHAPTERS)) == []


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("in the years 2008-2012.", "in the years 2008-\n2012."),
        ("by the standard (ASTM) (7).", "by the standard (ASTM) ( 4 )."),
        ("as follows:\n(1) on deck.", "as follows:\n(1)\n\non deck."),
    ],
)
def test_a_line_end_or_a_call_beside_figures_is_no_change(one, other):
    old, new = (edited("in port.", words) + "( 9 )\nSee the annex.\n" for words in (one, other))
    assert changes(old, new) == changes(new, old) == []


def test_a_printed_table_may_give_its_cells_in_another_order_but_not_other_figures():
    table = ACT + "Beam trawls of the northern fleet\nat least 80 mm in each season\nSeines\n90 mm\n"
    printed = edited(" of the northern fleet\n", "\n", table).replace(
        "Seines", "\fof the northern fleet\nSeines"
    )
    assert changes(table, printed) == []
    swapped = printed.replace("80 mm", "9O mm").replace("90 mm", "80 mm").replace("9O", "90")
    assert changes(table, swapped) == [("annex", "I", "amended")]


@pytest.mark.parametrize("body", ["The port of Hull is closed for 12 days.", ACT[ACT.index("Whereas") :]])
def test_formats_that_disagree_on_the_title_show_no_change(body):
    lines = [
        "ACME Legal Weekly | Issue 42",
        "Printed on 3 January 2027",
        "Notice to mariners",
        *body.split("\n"),
    ]
    page = "".join(f"<h1>{line}</h1>" if line.startswith("Notice") else f"<p>{line}</p>" for line in lines)
    new = read(f"<html><body>{page}</body></html>")
    old_title = "Printed on 3 January 2027"
    text = "\n".join([old_title, *(line for line in lines if line != old_title)])
    old = read(json.dumps({"title": old_title, "text": text}))
    assert old.title != new.title
    assert compare(old, new).differences == []
