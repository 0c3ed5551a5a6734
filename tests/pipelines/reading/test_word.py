import pytest

from lexstream.pipelines.reading import read_document
from lexstream.pipelines.reading.office.numbering import spelled
from tests.pipelines.reading.builders import (
    ENGLISH,
    WORD,
    doc,
    docx,
    docx_around,
    html,
    paragraphs,
    rejection,
    rtf,
    word_paragraphs,
)


def run(text, properties=""):
    return f"<w:r><w:rPr>{properties}</w:rPr><w:t>{text}</w:t></w:r>"


def values(**children):
    return "".join(f'<w:{name} w:val="{value}"/>' for name, value in children.items())


def item(text, more="", **properties):
    return f"<w:p><w:pPr>{values(**properties)}{more}</w:pPr>{run(text) if text else ''}</w:p>"


def level(depth, template, system="decimal", **more):
    return f'<w:lvl w:ilvl="{depth}">{values(start=1, numFmt=system, lvlText=template, **more)}</w:lvl>'


def definition(number, *contents):
    base = f'<w:abstractNum w:abstractNumId="{number}">{"".join(contents)}</w:abstractNum>'
    return base + instance(number, number)


def instance(number, base, override=""):
    overridden = override and f'<w:lvlOverride w:ilvl="0">{override}</w:lvlOverride>'
    return f'<w:num w:numId="{number}">{values(abstractNumId=base)}{overridden}</w:num>'


def style(name, **properties):
    return f'<w:style w:styleId="{name}">{values(**properties)}</w:style>'


def field(code, result=None):
    begin, separate, end = (
        f'<w:r><w:fldChar w:fldCharType="{kind}"/></w:r>' for kind in ("begin", "separate", "end")
    )
    code = code if code.startswith("<") else f"<w:r><w:instrText>{code}</w:instrText></w:r>"
    return begin + code + ("" if result is None else separate + result) + end


def lines(*body, **parts):
    return read_document(docx(item("The act.") + "".join(body), **parts)).text.split("\n")[1:]


ARTICLES = definition(1, level(0, "Article %1"), level(1, "%1.%2"), level(2, "(%3)", "lowerLetter"))


def test_levels_count_and_start_again_under_a_higher_one():
    body = [item("Text", numId=1, ilvl=depth) for depth in (0, 1, 2, 2, 1, 2, 0, 1)]
    labels = ["Article 1", "1.1", "(a)", "(b)", "1.2", "(a)", "Article 2", "2.1"]
    assert lines(*body, numbering=ARTICLES) == [f"{label} Text" for label in labels]


def test_articles_may_count_on_through_chapters():
    numbering = definition(
        1,
        level(0, "CHAPTER %1", "upperRoman"),
        level(1, "Article %2", lvlRestart=0),
        level(2, "%1.%3", isLgl=1),
    )
    body = [item("", numId=1, ilvl=depth) for depth in (0, 1, 0, 1, 2)]
    assert lines(*body, numbering=numbering) == ["CHAPTER I", "Article 1", "CHAPTER II", "Article 2", "2.1"]


def test_a_style_numbers_its_paragraphs_and_those_of_styles_based_on_it():
    numbering = definition(1, level(0, "Article %1"), level(1, "%2.", pStyle="Point"))
    styles = style("Art", numId=1) + style("Bold", basedOn="Art") + style("Point", basedOn="Art")
    styles += style("Loop", basedOn="Loop")
    body = [item("Text", pStyle=name) for name in ("Art", "Point", "Bold", "Loop")] + [
        item("Off", pStyle="Art", numId=0)
    ]
    assert lines(*body, numbering=numbering, styles=styles) == [
        "Article 1 Text",
        "1. Text",
        "Article 2 Text",
        "Text",
        "Off",
    ]


def test_lists_of_one_definition_count_together_unless_overridden():
    numbering = (
        ARTICLES
        + instance(2, 1)
        + instance(3, 1, values(startOverride=7))
        + instance(4, 1, level(0, "Annex %1", "upperRoman"))
    )
    body = [item("", numId=number) for number in (1, 2, 3, 3, 4)]
    assert lines(*body, numbering=numbering) == [
        "Article 1",
        "Article 2",
        "Article 7",
        "Article 8",
        "Annex IX",
    ]


def test_a_list_may_take_its_levels_from_a_list_style():
    numbering = ARTICLES + definition(2, values(numStyleLink="Law"))
    assert lines(item("", numId=2), numbering=numbering, styles=style("Law", numId=1)) == ["Article 1"]


def test_a_custom_format_outweighs_its_fallback_and_a_bullet_is_left_out():
    greek = level(0, "%1)").replace(
        "<w:numFmt", '<w:numFmt w:val="custom" w:format="α, β, γ, ..."/><w:numFmt'
    )
    numbering = definition(1, greek, level(1, "o", "bullet"))
    assert lines(item("One", numId=1), item("Two", numId=1, ilvl=1), numbering=numbering) == ["α) One", "Two"]


@pytest.mark.parametrize(
    ("number", "first", "expected"),
    [
        (1949, "I", "MCMXLIX"),
        (28, "a", "bb"),
        (16, "α", "ιστ"),
        (3, "А", "В"),
        (7, "01", "07"),
        (5, "一", "5"),
    ],
)
def test_a_number_is_spelled_in_its_system(number, first, expected):
    assert spelled(number, first) == expected


def test_tracked_changes_are_accepted():
    deleted = item("", "<w:rPr><w:del/></w:rPr>", numId=1).replace(
        "</w:p>", f"<w:del>{run('Gone')}</w:del></w:p>"
    )
    once_numbered = item("Plain", f"<w:pPrChange><w:pPr>{values(numId=1)}</w:pPr></w:pPrChange>")
    moved = f"<w:p><w:moveFrom>{run('Was')}</w:moveFrom><w:moveTo>{run('Is')}</w:moveTo></w:p>"
    body = [item("Kept", numId=1), deleted, once_numbered, moved, item("Next", numId=1)]
    assert lines(*body, numbering=ARTICLES) == ["Article 1 Kept", "Plain", "Is", "Article 2 Next"]


def test_hidden_text_stays_out():
    runs = run("Seen ") + run("unseen ", "<w:vanish/>") + run("again", values(vanish=0))
    assert lines(f"<w:p>{runs}</w:p>") == ["Seen again"]


HIDING = (
    style("Secret", vanish=1)
    + style("Heir", basedOn="Secret")
    + style("Shown", basedOn="Secret", vanish=0)
    + '<w:style w:styleId="Once"><w:rPrChange><w:vanish/></w:rPrChange></w:style>'
)


@pytest.mark.parametrize(
    ("paragraph", "character", "is_seen"),
    [
        ({}, {"rStyle": "Secret"}, False),
        ({}, {"rStyle": "Heir"}, False),
        ({"pStyle": "Heir"}, {}, False),
        ({"pStyle": "Heir"}, {"vanish": 1}, False),
        ({}, {"rStyle": "Shown"}, True),
        ({}, {"rStyle": "Once"}, True),
        ({"pStyle": "Secret"}, {"vanish": 0}, True),
        ({"pStyle": "Secret"}, {"rStyle": "Heir"}, True),
        ({}, {"rStyle": "Secret", "vanish": 0}, True),
    ],
)
def test_styles_hide_text_as_a_toggle(paragraph, character, is_seen):
    body = f"<w:p><w:pPr>{values(**paragraph)}</w:pPr>{run('Note.', values(**character))}</w:p>"
    assert lines(body + item("End."), styles=HIDING) == ["Note.", "End."][not is_seen :]


def test_a_tables_style_hides_its_cells_alone():
    row = f"<w:tr><w:tc>{item('Note.')}</w:tc></w:tr>"
    table = f"<w:tbl><w:tblPr>{values(tblStyle='Heir')}</w:tblPr>{row}</w:tbl>"
    assert lines(table + item("End."), styles=HIDING) == ["End."]


@pytest.mark.parametrize(
    "default",
    [
        "<w:docDefaults><w:rPrDefault><w:vanish/></w:rPrDefault></w:docDefaults>",
        '<w:style w:type="paragraph" w:default="1" w:styleId="Normal"><w:vanish/></w:style>',
    ],
)
def test_a_default_may_hide_all_that_is_not_shown(default):
    body = item("Note.") + item("The act.", pStyle="Shown")
    assert read_document(docx(body, styles=default + HIDING)).text == "The act."


def test_a_hidden_paragraph_leaves_no_number_and_no_footnote():
    cites = f'<w:p><w:r>{values(rStyle="Secret")}<w:footnoteReference w:id="2"/></w:r></w:p>'
    body = item("Note.", pStyle="Secret", numId=1) + cites + item("End.")
    parts = {
        "numbering": definition(1, level(0, "Article %1")),
        "footnotes": f'<w:footnote w:id="2">{item("Aside.")}</w:footnote>',
    }
    assert lines(body, styles=HIDING, **parts) == ["End."]


def test_a_field_shows_its_result_and_no_code():
    nested = field(field("MERGEFIELD kind", run("code")), run("Cod"))
    contents = field(" TOC \\o ", f"{run('Article 1')}</w:p><w:p>{run('Article 2')}")
    assert lines(f"<w:p>{contents}</w:p><w:p>{nested}{field('XE fish')}</w:p>") == ["Cod"]


def test_a_numbering_field_without_a_result_is_counted():
    fields = [field("SEQ Art", run("4")), field("SEQ Art"), '<w:fldSimple w:instr="SEQ Art \\* ROMAN"/>']
    assert lines(*(f"<w:p>{run('Article ')}{number}</w:p>" for number in fields)) == [
        "Article 4",
        "Article 5",
        "Article VI",
    ]


def test_a_field_without_an_end_does_not_hide_the_rest_in_silence():
    opened = '<w:p><w:r><w:fldChar w:fldCharType="begin"/></w:r></w:p>'
    assert rejection(docx(item("The act") + opened + word_paragraphs(ENGLISH))).code == "corrupt"


def test_a_text_box_is_read_once_after_its_paragraph():
    box = f"<w:txbxContent>{item('Boxed', numId=1)}</w:txbxContent>"
    drawing = (
        f"<w:r><w:Choice><w:posOffset>91</w:posOffset>{box}</w:Choice><w:Fallback>{box}</w:Fallback></w:r>"
    )
    body = f"<w:p>{run('One ')}{drawing}{run('sentence')}</w:p>", item("Next", numId=1)
    assert lines(*body, numbering=ARTICLES) == ["One sentence", "Article 1 Boxed", "Article 2 Next"]


def test_notes_move_to_the_end_without_their_marks_unless_deleted():
    first, second = (f'<w:r><w:footnoteReference w:id="{number}"/></w:r>' for number in (1, 2))
    notes = "".join(
        f'<w:footnote w:id="{number}">{item(text)}</w:footnote>'
        for number, text in enumerate(["Rule", "OJ L 1.", "Gone"])
    )
    body = f"<w:p>{run('Order 1997(')}{first}{run('), as made')}<w:del>{second}</w:del></w:p>"
    assert lines(body, footnotes=notes) == ["Order 1997, as made", "OJ L 1."]


@pytest.mark.parametrize(
    "chunk",
    [html(paragraphs(ENGLISH)), rtf(ENGLISH), docx(word_paragraphs(ENGLISH))],
    ids=["HTML", "RTF", "Word"],
)
def test_an_embedded_file_is_read_in_its_place(chunk):
    assert read_document(docx_around(chunk)).text == ENGLISH


def test_a_missing_embedded_file_is_damage():
    assert rejection(docx(item("The act") + '<w:altChunk w:id="c"/>')).code == "corrupt"


def test_a_document_saved_as_one_xml_file_is_read():
    parts = f"{item('Scope', numId=1)}<w:hdr>{item('Draft')}</w:hdr>{ARTICLES}"
    flat = f'<?mso-application progid="Word.Document"?><package xmlns:w="{WORD}">{parts}</package>'
    assert read_document(flat.encode()).text == "Article 1 Scope"


def test_a_doc_is_read_as_accepted_and_says_that_its_numbers_are_lost():
    document = read_document(doc())
    assert "\nIt is inserted as in Article 1 of the Treaty and the register.\n" in document.text
    assert "Ελληνικά żółć улова" in document.text and "in the Baltic Sea.\nThe second cell" in document.text
    assert document.text.endswith("OJ L 1, p. 1.") and "RUNNINGHEAD" not in document.text
    assert [warning.code for warning in document.warnings] == ["numbering_lost"]


def test_a_bad_doc_is_rejected_with_its_cause():
    flags = doc().index(b"\xec\xa5") + 11
    locked = doc()[:flags] + bytes([doc()[flags] | 1]) + doc()[flags + 1 :]
    workbook = doc().replace("WordDocument".encode("utf-16-le"), "Workbook\0\0\0\0".encode("utf-16-le"))
    assert rejection(locked).code == "encrypted"
    assert rejection(doc()[:5000]).code == "corrupt"
    assert "Excel" in rejection(workbook).message


@pytest.mark.parametrize(
    ("lines", "title"),
    [
        (["STATUTORY RULES", "2025 No. 1", "*The Cod Rules 2025"], "The Cod Rules 2025"),
        (["*COUNCIL REGULATION", "on cod"], "COUNCIL REGULATION on cod"),
        (["Cod rules", "*Part One", "*Part Two"], "Cod rules"),
    ],
)
def test_the_style_title_outweighs_a_banner_above_it(lines, title):
    body = "".join(item(line.lstrip("*"), pStyle="Titel" if "*" in line else "Standard") for line in lines)
    styles = f'<w:style w:styleId="Titel">{values(name="Title")}</w:style>'
    assert read_document(docx(body + item("Cod is scarce."), styles=styles)).title == title


def test_a_raised_part_of_a_number_stays_raised():
    up = values(vertAlign="superscript")
    numbers = [run("1", up), run("1", up) + run("0a", up), run("3", values(rStyle="Up")), run("4")]
    body = [f"<w:p>{run('Article 2')}{number}</w:p>" for number in numbers]
    expected = ["Article 2¹", "Article 2¹⁰ᵃ", "Article 2³", "Article 24"]
    assert lines(*body, styles=style("Up", vertAlign="superscript")) == expected
