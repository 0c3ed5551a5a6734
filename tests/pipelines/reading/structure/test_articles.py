"""Invented acts, each with one difficulty."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lexstream.pipelines.reading import read_document
from lexstream.pipelines.reading.structure import MOST_PIECES
from lexstream.pipelines.reading.structure.pieces import pieces_of
from lexstream.pipelines.reading.structure.wording import LANGUAGES
from lexstream.schemas import codes as languages
from tests.pipelines.reading.builders import akoma_ntoso, formex, html, page, pdf

RULE = "Member States shall record the catches of each vessel."
OPENING = "Regulation on fishing\nTHE COUNCIL OF THE EUROPEAN UNION,\nHAS ADOPTED THIS REGULATION:\n"


def act(*labels):
    return "".join(f"{label}\n{RULE}\n" for label in labels)


def read(text, language="en"):
    return read_document(json.dumps({"text": OPENING + text, "language": language}).encode())


def pieces(document, kind="article"):
    return [piece for piece in document.outline.pieces if piece.kind == kind]


def numbers(text, kind="article"):
    return [piece.number for piece in pieces(read(text), kind)]


@pytest.mark.parametrize(
    ("first", "inserted", "annex", "sole"),
    [
        ("Член 1", "Член 1а", "ПРИЛОЖЕНИЕ II", "Член единствен"),
        ("Článek 1", "Článek 1a", "PŘÍLOHA II", "Jediný článek"),
        ("Artikel 1", "Artikel 1a", "BILAG II", "Eneste artikel"),
        ("Artikel 1", "Artikel 1a", "ANHANG II", "Einziger Artikel"),
        ("ΑΡΘΡΟ 1", "Άρθρο 1α", "ΠΑΡΑΡΤΗΜΑ II", "Άρθρο μόνο"),
        ("Article 1", "Article 1a", "Annex II", "Sole Article"),
        ("Artículo 1", "Artículo 1 bis", "ANEXO II", "Artículo único"),
        ("Artikkel 1", "Artikkel 1a", "II LISA", "Ainus artikkel"),
        ("1 artikla", "1 a artikla", "LIITE II", "Ainoa artikla"),
        ("Article premier", "Article 1er bis", "ANNEXE II", "Article unique"),
        ("Airteagal 1", "Airteagal 1a", "IARSCRÍBHINN II", "Airteagal Aonair"),
        ("Članak 1.", "Članak 1.a", "PRILOG II.", "Jedini članak"),
        ("1. cikk", "1a. cikk", "II. MELLÉKLET", "Egyetlen cikk"),
        ("Articolo 1", "Articolo 1 bis", "ALLEGATO II", "Articolo unico"),
        ("1 straipsnis", "1a straipsnis", "II PRIEDAS", "Vienintelis straipsnis"),
        ("1. pants", "1.a pants", "II PIELIKUMS", "Vienīgais pants"),
        ("L-Artikolu 1", "Artikolu 1a", "ANNESS II", "Artikolu Uniku"),
        ("Artikel 1", "Artikel 1 bis", "BIJLAGE II", "Enig artikel"),
        ("Artykuł 1", "Artykuł 1a", "ZAŁĄCZNIK II", "Jedyny artykuł"),
        ("Artigo 1.o", "Artigo 1.º-A", "ANEXO II", "Artigo único"),
        ("Articolul 1", "Articolul 1a", "ANEXA II", "Articol unic"),
        ("Článok 1", "Článok 1a", "PRÍLOHA II", "Jediný článok"),
        ("Člen 1", "1.a člen", "PRILOGA II", "Edini člen"),
        ("Artikel 1", "Artikel 1 a", "BILAGA II", "Enda artikel"),
        ("§ 1", "§ 1a", "Anlage II", "Einziger Artikel"),
    ],
)
def test_each_language_has_its_own_words_and_order(first, inserted, annex, sole):
    one, other = numbers(act(first, inserted, annex))
    assert (one, other[0], other[1:].strip().isalpha()) == ("1", "1", True)
    assert numbers(act(first, inserted, annex), "annex") == ["II"]
    assert numbers(act(sole)) == [None]


def test_every_official_language_has_its_wording():
    assert set(LANGUAGES) == set(languages.LANGUAGES)
    for words in LANGUAGES.values():
        assert {"article", "sole", "annex", "closing", "routine_headings", "routine_clauses"} <= set(words)


@pytest.mark.parametrize("marks", ["‘’", "“”", '""', "''", "«»", "„“", "„”", "””", "»«", ("", "")])
def test_articles_that_an_amendment_quotes_are_not_the_acts_own(marks):
    quoted = act(*(f"Article {number}" for number in range(5, 11))).strip()
    amendment = f"Article 1\nThe following is inserted:\n{marks[0]}{quoted}{marks[1]};\n"
    assert numbers(amendment + act("Article 2", "Article 3")) == ["1", "2", "3"]


def test_a_quoted_article_is_not_taken_for_the_next_though_it_has_its_number():
    amendment = (
        f"Article 1\nChapter I is replaced by:\n‘CHAPTER I\n{act('Article 2')}The ‘vessel’ is named.’\n"
    )
    document = read(f"{amendment}Article 2\nOwn heading\n{RULE}")
    assert [(piece.number, piece.heading) for piece in pieces(document)] == [
        ("1", None),
        ("2", "Own heading"),
    ]


def test_a_quotation_that_is_left_open_swallows_no_article():
    amending = "The following is added:\n‘3. Nets shall be marked.{}\n"
    text = f"Article 1\n{amending.format('')}Article 2\n{amending.format('’')}{act('Article 3')}"
    assert numbers(text) == ["1", "2", "3"]


@pytest.mark.parametrize(
    "reference",
    [
        "Article 2 shall not apply.",
        "Article 2(1) applies.",
        "Artikel 2 Absatz 1 gilt.",
        "Nothing in this Regulation affects the rights and the duties set out in\nArticle 2.",
        "Nothing in this Regulation affects the rights and the duties set out in\nArticle 2. The rest stays.",
    ],
)
def test_a_reference_at_the_start_of_a_line_is_no_article(reference):
    assert numbers(f"{act('Article 1')}{reference}") == ["1"]


@pytest.mark.parametrize(
    "entry", ["Article {0} Subject {0}", "Article {0}\nSubject", "Article {0} Subject .... 1{0}"]
)
def test_a_table_of_contents_is_not_the_articles(entry):
    contents = "\n".join([*(entry.format(number) for number in (1, 2, 3)), "ANNEX I", "ANNEX II", ""])
    body = act("Article 1", "Article 2", "Article 3", "ANNEX I", "ANNEX II")
    document = read(contents + body)
    assert [document.text[piece.start : piece.end] + "\n" for piece in document.outline.pieces[1:]] == [
        act(label) for label in ("Article 1", "Article 2", "Article 3", "ANNEX I", "ANNEX II")
    ]


def test_the_articles_of_an_annex_belong_to_the_annex():
    text = act("Article 1", "Article 2", "ANNEX", "Article 1", "Article 2", "Article 3")
    assert (numbers(text), numbers(text, "annex")) == (["1", "2"], [None])


def test_an_agreement_attached_to_a_decision_keeps_its_articles():
    text = f"{act('Article 1', 'Article 2')}Done at Brussels, 1 May 2020.\n{act('Article I', 'Article II')}"
    assert numbers(text) == ["1", "2", "I", "II"]


@pytest.mark.parametrize("wanted", [["1", "2", "5", "5a", "9"], ["1.1", "1.2", "2.1"], ["17", "18"]])
def test_numbers_may_have_gaps_and_levels(wanted):
    assert numbers(act(*(f"Article {number}" for number in wanted))) == wanted


def test_a_number_that_ocr_misread_is_restored_from_its_neighbours():
    assert numbers(act("Άρθρο Ί", "Άρθρο 2", "Άρθρο 38", "Άρθρο 4")) == ["1", "2", "3", "4"]


def test_a_scan_whose_figures_are_mostly_misread_gets_no_wrong_numbers():
    text = act("’Αρθρο |.", '"Αρθρο 3.', "΄Αρθρο 3.", '"Αρθρο ᾱ,', "Άρθρο ϐ.", "Αρθρο 84.", '"Αρθρο 390.')
    assert [piece.number for piece in pieces_of(text, "el", 0, by_ocr=True)] == list("123????")


def test_a_scans_count_resumes_after_a_label_that_was_lost():
    text = act("Άρθρο 1", "Αρ0ρο ὃ.", "΄Αοθοο 3.", "Άρθρο ᾱ", "Άρθρο 6", "Άρῦρο 47", "Άρθρο 8", "Αγορές 9")
    assert [piece.number for piece in pieces_of(text, "el", 0, by_ocr=True)] == list("123?678")


def test_a_scans_articles_are_counted_where_half_of_the_figures_agree():
    text = act("Άρθρο {", "Άρθρο 2", "΄ρθροθ", "Άρθρο 4", "Άρθρο", "Άρθρο 6")
    assert [piece.number for piece in pieces_of(text, "el", 0, by_ocr=True)] == list("123456")


def test_a_heading_may_stand_on_the_labels_line():
    document = read(f"Art. 1 Scope\n{RULE}\nArticle 2 – Nets and lines\n{RULE}\nArticle 3. {RULE}")
    assert [piece.heading for piece in pieces(document)] == ["Scope", "Nets and lines", None]


def test_articles_are_found_where_line_ends_were_lost():
    assert numbers(f"Article 11. {RULE}Article 2Nets{RULE} See Article 3 below.  Article 3  {RULE}") == list(
        "123"
    )


def test_an_article_ends_before_the_next_chapter_and_before_the_signatures():
    document = read(
        f"{act('Article 1')}CHAPTER II\nNets\nSection 1\n{act('Article 2')}Done at Brussels, 1 May 2020."
    )
    assert [document.text[piece.start : piece.end] + "\n" for piece in pieces(document)] == [
        act("Article 1"),
        act("Article 2"),
    ]


@pytest.mark.parametrize(
    ("language", "words", "is_boilerplate"),
    [
        ("en", "This Regulation shall enter into force on 1 May.", True),
        ("en", "This Directive is addressed to the Member States.", True),
        ("en", f"Committee procedure\n{RULE}", True),
        ("de", "Diese Verordnung tritt am Tag ihrer Veröffentlichung in Kraft.", True),
        ("fi", "Tämä asetus tulee voimaan 1 päivänä toukokuuta.", True),
        ("en", f"Repeal of fishing licences\n{RULE}", False),
        ("en", "This Regulation applies to fishing agreements that enter into force after 1 May.", False),
    ],
)
def test_boilerplate_is_known_by_its_heading_or_its_first_words(language, words, is_boilerplate):
    assert [piece.boilerplate for piece in pieces(read(f"Article 1\n{words}", language))] == [is_boilerplate]


def test_markup_tells_articles_where_the_wording_cannot():
    quoted = f"<quotedStructure><article><num>2.</num><p>Old. {RULE}</p></article></quotedStructure>"
    body = (
        f"<article><num>1.</num><p>{RULE}</p>{quoted}</article><article><num>2.</num><p>{RULE}</p></article>"
    )
    document = read_document(akoma_ntoso(f"<p>Act on fishing</p>{body}"))
    assert [
        (piece.number, "Old." in document.text[piece.start : piece.end]) for piece in pieces(document)
    ] == [
        ("1", True),
        ("2", False),
    ]
    inner = f"<QUOT.S><ARTICLE><TI.ART>Article 2</TI.ART><P>{RULE}</P></ARTICLE></QUOT.S>"
    assert len(pieces(read_document(formex(f"<ARTICLE><TI.ART>Article 1</TI.ART>{inner}</ARTICLE>")))) == 1


def test_pages_are_found_in_the_cleaned_text():
    subjects = ["cod", "herring", "sole"]
    pages = [
        f"Fisheries Bulletin\nThe stock of {fish} is low.\n{RULE}\nQuota for {fish}." for fish in subjects
    ]
    document = read_document(pdf(*map(page, pages)))
    assert len(document.outline.pages) == 3
    for start, fish in zip(document.outline.pages[1:], subjects[1:], strict=True):
        assert document.text.startswith(f"The stock of {fish}", start)


def test_the_outline_is_bounded():
    outline = read(act(*(f"Article {number}" for number in range(1, MOST_PIECES + 10)))).outline
    assert (len(outline.pieces), outline.left_out) == (MOST_PIECES, 10)


LINES = ["Article 1", "Article 2", "Article 2a", "‘Article 3", "3. cikk", "Article", "Άρθρο πρώτο", "§ 1"]
LINES += ["ANNEX", "ANNEX I", "as follows:", "end.’", "(1) One.", "(2) Two.", "CHAPTER I", "\f", "", RULE]


@given(st.lists(st.sampled_from([*LINES, "Done at Brussels, 1 May 2020."]), max_size=40))
def test_any_lines_give_pieces_and_pages_in_order_within_the_text(lines):
    document = read("\n".join(lines))
    edges = [edge for piece in document.outline.pieces for edge in (piece.start, piece.end)]
    assert all(piece.start < piece.end for piece in document.outline.pieces)
    for offsets in (edges, document.outline.pages):
        assert [0, *offsets, len(document.text)] == sorted([0, *offsets, len(document.text)])


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["Article 1\tScope", "Article 2:\tQuota"], ["1", "2"]),
        (["Article 1", "Article 2 (ex Article 5 TEC)", "Article 3"], ["1", "2", "3"]),
        (["Article 1er. La pêche est libre.", "Art. 2. § 1er. Le roi la règle."], ["1", "2"]),
        (["Article L911-1", "Article L. 911-2"], ["L911-1", "L. 911-2"]),
        (["Artikel 1:1", "Artikel 1:2", "Artikel 2:1"], ["1:1", "1:2", "2:1"]),
        (["Artikel\n1", "Artikel\n2"], ["1", "2"]),
        (["SECTION 1. TITLE.\nThis Act may be cited as the Cod Act.", "SEC. 2. QUOTA."], ["1", "2"]),
        (["1. Scope", "2. Quota"], []),
    ],
)
def test_labels_are_found_as_drafters_set_them(labels, expected):
    assert numbers(act(*labels)) == expected


def test_a_british_instrument_has_bare_figures_under_their_headings():
    document = read(
        "1. Citation\n2. Cod quota\n3. Nets\nThe Minister makes these Regulations.\n"
        "Citation\n1. These Regulations may be cited as the Cod Regulations 2025.\n"
        f"Cod quota\n2.—(1) {RULE}\n(2) For regulation 3 of the Order substitute:\n“Logs\n3. {RULE}”.\n"
        f"Nets\n3. {RULE}\nSCHEDULE 1\n1. {RULE}\n2. {RULE}\n3. {RULE}\n4. {RULE}"
    )
    found = pieces(document)
    assert [(p.number, p.heading) for p in found] == [("1", "Citation"), ("2", "Cod quota"), ("3", "Nets")]
    assert [piece.boilerplate for piece in found] == [True, False, False]
    assert document.text[found[2].start : found[2].end] == f"Nets\n3. {RULE}"


@pytest.mark.parametrize(
    "wanted",
    [
        ["liminaire", "1", "2"],
        ["1", "2", "2 bis A", "2 bis B", "2 bis", "2 ter", "3"],
        ["1", "2 A", "2 B", "2", "3"],
        ["1", "2", "2¹", "2¹ᵃ", "2²", "3"],
        ["17", "18", "18a", "19"],
    ],
)
def test_numbers_keep_their_form(wanted):
    assert numbers(act(*(f"Article {number}" for number in wanted))) == wanted


def test_a_raised_number_survives_from_markup_and_other_raised_type_stays_plain():
    labels = ["1<sup>er</sup>", "2", "2<sup>1</sup>", "2<sup>1a</sup>", "3"]
    body = "".join(f"<p>Article {label}</p><p><sup>1</sup> {RULE}</p>" for label in labels)
    for document in map(read_document, [html(body), akoma_ntoso(body)]):
        assert [piece.number for piece in pieces(document)] == ["1", "2", "2¹", "2¹ᵃ", "3"]
        assert f"Article 1er\n1 {RULE}" in document.text


@pytest.mark.parametrize(("type_", "number"), [(b"/F 6 Tf 4 Ts", "2¹"), (b"", "21")])
def test_a_raised_number_survives_from_a_pdf(type_, number):
    second = b"BT /F 10 Tf 50 700 Td (Art. 2) Tj %s (1) Tj /F 10 Tf 0 Ts (. %s) Tj ET" % (
        type_,
        RULE.encode(),
    )
    document = read_document(pdf(page(f"Art. 1. {RULE}\nArt. 2. {RULE}") + second))
    assert [piece.number for piece in pieces(document)] == ["1", "2", number]


@pytest.mark.parametrize("is_after", [False, True])
def test_contents_that_repeat_the_headings_are_left_out_wherever_they_stand(is_after):
    labels = [f"Article {number}. Subject {number}." for number in range(1, 6)]
    contents, body = "\n".join(labels) + "\n", act(*labels)
    document = read(body + contents if is_after else contents + body)
    assert [RULE in document.text[piece.start : piece.end] for piece in pieces(document)] == [True] * 5


def test_a_protocol_counts_anew_even_after_an_annex():
    text = act("Article 1", "Article 2", "ANNEX", "PROTOCOL No 1", "Article 1", "Article 2")
    document = read(text)
    assert [document.text[piece.start : piece.end] + "\n" for piece in pieces(document)] == 2 * [
        act("Article 1"),
        act("Article 2"),
    ]
    assert len(pieces(document, "annex")) == 1
    assert numbers(act("Article 1", "ANNEX\nPROTOCOL ON NETS", "Article 1", "Article 2")) == ["1"]


def test_a_quoted_count_from_one_does_not_interrupt_the_acts_own():
    labels = [f"Article {number}" for number in (1, 2, 3, 4, 5, 1, 2, 3, 6, 7, 8, 9)]
    assert numbers(act(*labels)) == list("123456789")


def test_sections_that_an_amendment_announces_one_by_one_are_not_its_own():
    assert numbers("".join(f"§ {n} shall read:\n§ {n}. Nets\n{RULE}\n" for n in (4, 5, 9))) == []


def test_a_label_may_follow_a_long_heading():
    heading = "The scope of this Act and the organisation of the ports that it covers\n"
    assert numbers(heading + act("Article 1. Scope.", heading + "Article 2. Ports.")) == ["1", "2"]


@pytest.mark.parametrize("word", ["Section", "SECTION", "Rule"])
def test_sections_are_the_articles_of_an_act_that_has_no_others(word):
    body = "".join(f"<h3>{word} {number}</h3><p>{RULE}</p>" for number in (1, 2, 3))
    assert [piece.number for piece in pieces(read_document(html(f"<h1>Fishing Act</h1>{body}")))] == [*"123"]
    assert numbers(f"{word} 1\n{act('Article 1', 'Article 2')}{word} 2\n{act('Article 3')}") == [*"123"]


@pytest.mark.parametrize("word", ["Article", "§"])
@pytest.mark.parametrize("order", ["12334", "11234", "12344", "124356", "1243", "132456", "123245", "125346"])
def test_an_article_whose_number_is_repeated_or_out_of_order_is_kept(word, order):
    assert numbers(act(*(f"{word} {number}" for number in order))) == [*order]


def test_a_repeated_label_is_no_article_where_it_is_announced_or_its_text_runs_on():
    quoted = f"Article 2\nThe act is amended as follows:\n{act('Article 2', 'Article 1')}"
    continued = "Article 3\n(continued)\nThe master signs the record.\n"
    assert numbers(act("Article 1") + quoted + act("Article 3") + continued + act("Article 4")) == [*"1234"]


def test_a_quoted_chapter_that_lacks_its_closing_mark_is_still_quoted():
    chapter = "«CHAPTER VIIa\nFUELS\n" + act("Article 75a", "Article 75b", "Article 75c")
    annex = "(2) The annex is replaced by the following:\n«ANNEX\nNets shall be of hemp.\n"
    last = act("Article 2") + "It applies to «nets» and to lines».\n"
    assert numbers(f"Article 1\n(1) The following is inserted:\n{chapter}{annex}{last}") == ["1", "2"]


def test_the_number_of_a_point_at_the_foot_of_a_page_is_no_running_foot():
    words = ["cod", "hake", "sole", "ling", "tuna"]
    pages = [
        f"the {word} of each trip;\n(a)\nsales of {word};\n(b)\nPage {n}" for n, word in enumerate(words, 1)
    ]
    text = read_document((OPENING + "Article 1\n" + "\f".join(pages)).encode()).text
    assert (text.count("(b)"), text.count("Page")) == (5, 0)


def test_spaces_at_a_lines_end_keep_a_numbers_letter():
    text = act("Article 1", "Article 1 bis A", "Article 2").replace("\n", "  \n")
    assert numbers(text) == ["1", "1 bis A", "2"]
