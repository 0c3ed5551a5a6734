import pytest

from lexstream.pipelines.reading import read_document
from tests.pipelines.reading.builders import ENGLISH, odt, rejection, rtf, zipped

STYLES = """
<text:list-style style:name="Law">
  <text:list-level-style-number text:level="1" style:num-prefix="Article " style:num-format="1"/>
  <text:list-level-style-number text:level="2" style:num-format="a"
    text:display-levels="2" style:num-suffix=")"/>
</text:list-style>
<text:outline-style>
  <text:outline-level-style text:level="1" style:num-prefix="CHAPTER " style:num-format="I"/>
</text:outline-style>
<style:style style:name="Bare" style:list-style-name=""/>
<style:style style:name="Secret"><style:text-properties text:display="none"/></style:style>
<style:style style:name="Heir" style:parent-style-name="Secret"/>
<style:style style:name="Shown"><style:text-properties text:display="true"/></style:style>
"""


def odt_lines(body):
    return read_document(odt(f"<text:p>The act.</text:p>{body}", STYLES)).text.split("\n")[1:]


def rtf_lines(body, header=""):
    return read_document(rf"{{\rtf1\ansi{header} The act.\par {body}}}".encode()).text.split("\n")[1:]


def listed(text, attributes="", item="", inner=""):
    entry = f"<text:list-item {item}><text:p>{text}</text:p>{inner}</text:list-item>"
    return f'<text:list text:style-name="Law" {attributes}>{entry}</text:list>'


def test_odt_lists_nest_continue_and_restart():
    body = (
        listed("One", 'xml:id="first"', inner="<text:p>More</text:p>" + listed("Point"))
        + listed("Anew", item='text:start-value="7"')
        + listed("Next", 'text:continue-numbering="true"')
        + listed("Two", 'text:continue-list="first"')
    )
    assert odt_lines(body) == [
        "Article 1 One",
        "More",
        "1.a) Point",
        "Article 7 Anew",
        "Article 8 Next",
        "Article 2 Two",
    ]


def test_odt_headings_are_numbered_unless_their_style_says_not():
    body = '<text:h>One</text:h><text:h text:style-name="Bare">Note</text:h><text:h>Two</text:h>'
    assert odt_lines(body) == ["CHAPTER I One", "Note", "CHAPTER II Two"]


def test_an_odt_reads_as_it_is_seen():
    body = (
        "<text:tracked-changes><text:deletion><text:h>Gone</text:h></text:deletion></text:tracked-changes>"
        "<text:table-of-content><text:p>Article 1</text:p></text:table-of-content>"
        '<text:p>One<text:s/>sen<text:span text:style-name="Secret">x</text:span>tence'
        "<office:annotation><text:p>Remark</text:p></office:annotation>"
        "<text:note><text:note-citation>1</text:note-citation>"
        "<text:note-body><text:p>()OJ L 1.</text:p></text:note-body></text:note>"
        "<draw:frame><svg:title>Frame</svg:title><text:p>Boxed</text:p></draw:frame> here</text:p>"
        "<text:h>End</text:h>"
    )
    assert odt_lines(body) == ["One sentence here", "Boxed", "CHAPTER I End", "OJ L 1."]


def test_an_odt_that_cannot_be_read_says_why():
    manifest = "<manifest><file-entry><encryption-data/></file-entry></manifest>"
    assert rejection(zipped({"META-INF/manifest.xml": manifest, "content.xml": b"\1\2"})).code == "encrypted"
    assert "spreadsheet" in rejection(odt("<text:p>The act</text:p>", kind="spreadsheet")).message


@pytest.mark.parametrize(
    ("header", "body", "expected"),
    [
        (r"\ansicpg1251", r"\'d3\'eb\'ee\'e2", "Улов"),
        (r"{\fonttbl{\f0\fcharset0 A;}{\f1\fcharset161 B;}}", r"{\f1\'c1\'eb}\f0 \'c9", "ΑλÉ"),
        (r"\deff1{\fonttbl\f1\fcharset238 A;}", r"\'a3\'b9ka", "Łąka"),
        ("", r"\uc2\u321\'3f\'3f{\uc0\u261}k\uc1\u97?", "Łąka"),
        ("", r"\uc0\u321?\u261\'6b", "Ł?ąk"),
        ("", r"Fish \u-10179?\u-9185?", "Fish 🐟"),
        ("", r"\ldblquote A\_B\rdblquote \~\{C\}", "“A-B” {C}"),
    ],
)
def test_rtf_characters_follow_the_code_page_the_font_and_unicode(header, body, expected):
    assert rtf_lines(body, header) == [expected]


def test_an_rtf_reads_as_it_is_seen():
    body = (
        r"{\header Draft}{\*\unknown x{y}}{\field{\*\fldinst { TOC }}{\fldrslt Article 1\par}}"
        r"{\listtext Article 1\tab}One {\deleted old }\v secret \v0 sentence"
        r"({\chftn{\footnote\chftn  OJ L 1.}})"
        r"{\shp{\*\shpinst{\sp{\sn a}}{\shptxt Boxed}}{\shprslt Boxed}}{\pict\bin2 }}}"
        r'{\field{\*\fldinst HYPERLINK "x"}{\fldrslt  here}}\par{\listtext\'b7\tab}Cod\cell Sprat\cell\row'
    )
    assert rtf_lines(body) == ["Article 1 One sentence here", "Boxed", "Cod", "Sprat", "OJ L 1."]


def test_a_truncated_rtf_is_rejected():
    assert rejection(rtf(ENGLISH)[:-20]).code == "corrupt"


def test_odt_styles_hide_and_show_text():
    shown = '<text:span text:style-name="Shown">Seen.</text:span>'
    note = "<text:note><text:note-body><text:p>Aside</text:p></text:note-body></text:note>"
    body = f'<text:p text:style-name="Heir">Note {shown}{note}</text:p>'
    body += '<text:p>End<text:span text:style-name="Heir"> note</text:span>.</text:p>'
    assert odt_lines(body) == ["Seen.", "End."]


def test_rtf_styles_hide_text():
    styles = r"{\stylesheet{Normal;}{\s1\v Secret;}{\s2\sbasedon1 Heir;}{\*\cs3\v Aside;}{\s4 Plain;}}"
    body = r"\pard\s2 Note {\v0 Seen.\par}\pard\s4 End{\cs3  note}.\par"
    assert rtf_lines(body, styles) == ["Seen.", "End."]


@pytest.mark.parametrize(("position", "number"), [("super 58%", "2¹"), ("33% 58%", "2¹"), ("0% 100%", "21")])
def test_a_raised_part_of_a_number_stays_raised_in_an_odt(position, number):
    style = (
        f'<style:style style:name="T"><style:text-properties style:text-position="{position}"/></style:style>'
    )
    body = '<text:p>Article 2<text:span text:style-name="T">1</text:span></text:p>'
    assert read_document(odt(body, style)).text == f"Article {number}"


@pytest.mark.parametrize(
    "raised", [r"{\super 1}", r"\b\super 1\nosupersub ", r"\up6 1\up0 ", r"\super 1\plain "]
)
def test_a_raised_part_of_a_number_stays_raised_in_rtf(raised):
    assert rtf_lines(rf"Article 2{raised}\par Article 2{{\b 3}}") == ["Article 2¹", "Article 23"]
