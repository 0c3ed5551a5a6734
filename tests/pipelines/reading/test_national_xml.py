import pytest

from lexstream.pipelines.reading import read_document
from tests.pipelines.reading.builders import ENGLISH, paragraphs, rejection, zipped

GII = """<?xml version="1.0"?><!DOCTYPE dokumente SYSTEM "gii-norm.dtd">
<dokumente><norm><metadaten><jurabk>FischG</jurabk><kurzue>Fischgesetz</kurzue>
  <langue>Gesetz über den Fischfang</langue><standangabe>Zuletzt geändert</standangabe></metadaten></norm>
<norm><metadaten><enbez>Inhaltsübersicht</enbez></metadaten><textdaten><P>§ 1 Fang</P></textdaten></norm>
<norm><metadaten><gliederungseinheit><gliederungskennzahl>010</gliederungskennzahl>
  <gliederungsbez>Teil 1</gliederungsbez></gliederungseinheit></metadaten></norm>
<norm><metadaten><jurabk>FischG</jurabk><enbez>§ 1</enbez><titel>Fang</titel></metadaten>
  <textdaten><text><Content><P>(1) Der <B>Fang</B> von<DL><DT>1.</DT><DD><LA>Dorsch.</LA></DD></DL></P>
  </Content><Footnotes><Footnote>Amtlicher Hinweis.</Footnote></Footnotes></text>
  <fussnoten>(+++ Textnachweis +++)</fussnoten></textdaten></norm></dokumente>"""
CLML = """<Legislation xmlns="http://www.legislation.gov.uk/namespaces/legislation">
<Metadata xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:title>Cod Act 2031</dc:title>
  <dc:subject>Fisheries</dc:subject></Metadata>
<Primary><Body><P1group><Title>Quota</Title><P1 id="section-1"><Pnumber>1</Pnumber>
  <P2><Pnumber>1</Pnumber><Text>After <Citation>section 4</Citation>
    , insert—</Text>
  <BlockAmendment><P1 id="section-4A"><Pnumber>4A</Pnumber><Text>Cod is a fish.</Text></P1></BlockAmendment>
</P2></P1></P1group></Body>
<Schedule><Number>SCHEDULE 1</Number>
<P1 id="schedule-1-paragraph-1"><Pnumber>1</Pnumber><Text>Ports</Text></P1>
</Schedule></Primary><Commentaries><Text>S. 1 in force</Text></Commentaries></Legislation>"""
USLM = """<pLaw xmlns="http://xml.house.gov/schemas/uslm/1.0"><meta><subject>Fisheries</subject></meta>
<main><longTitle><officialTitle>To protect cod.</officialTitle></longTitle><toc>Sec. 1. Quota.</toc>
<section><num>SEC. 1. </num><heading>QUOTA.</heading><subsection><num>(a)</num>
  <content>The <ref>Cod Act</ref> is<sidenote>16 USC 1.</sidenote> <page>134 STAT. 2</page>amended by adding:
  <quotedContent><section><num>SEC. 9.</num><content>Cod is a fish.</content></section></quotedContent>
</content></subsection><sourceCredit>(Pub. L. 1)</sourceCredit></section></main></pLaw>"""


@pytest.mark.parametrize(
    ("source", "jurisdiction", "text"),
    [
        (
            GII,
            "DE",
            "Gesetz über den Fischfang|Teil 1|§ 1|Fang|(1) Der Fang von|1. Dorsch.|Amtlicher Hinweis.",
        ),
        (
            CLML,
            "GB",
            "Cod Act 2031|Section 1|Quota|(1) After section 4, insert—|"
            "“4A.|Cod is a fish.”|SCHEDULE 1|1. Ports",
        ),
        (
            USLM,
            "US",
            "To protect cod.|SEC. 1.|QUOTA|(a) The Cod Act is amended by adding:|“SEC. 9.|Cod is a fish.”",
        ),
    ],
    ids=["gii", "CLML", "USLM"],
)
def test_national_xml_gives_the_law_with_its_numbers_and_without_its_metadata(source, jurisdiction, text):
    heading = {"DE": "Fang", "GB": "Quota", "US": "QUOTA"}[jurisdiction]
    for data in (source.encode(), zipped({"law.xml": source})):
        document = read_document(data)
        assert document.text.split("\n") == text.split("|")
        assert [
            (piece.number, piece.heading) for piece in document.outline.pieces if piece.kind == "article"
        ] == [("1", heading)]
        assert (document.title, document.jurisdiction, document.warnings) == (
            text.split("|")[0],
            jurisdiction,
            [],
        )


def test_a_table_of_contents_alone_is_metadata():
    contents = f"{CLML.partition('<Primary>')[0]}<Contents>Quota</Contents></Legislation>"
    assert rejection(contents.encode()).code == "metadata_only"


def test_unknown_xml_with_prose_is_read_with_a_warning():
    body = paragraphs(ENGLISH, "<al>", "</al>\n").replace("Baltic", "<plaats>Baltic</plaats>")
    meta = "<meta-data><titel>Cod act</titel><thema>Fisheries</thema></meta-data>"
    document = read_document(f"<wet>{meta}<artikel><nr>Artikel 1</nr>{body}</artikel></wet>".encode())
    assert (document.text, document.jurisdiction) == (f"Cod act\nArtikel 1\n{ENGLISH}", None)
    assert [warning.code for warning in document.warnings] == ["unknown_xml"]


@pytest.mark.parametrize(
    "source",
    [
        f"<rows>{'<row><port>Kiel harbour</port><tonnes>12</tonnes></row>' * 50}{paragraphs(ENGLISH)}</rows>",
        f"<rss>{paragraphs(ENGLISH)}</rss>",
    ],
    ids=["table", "feed"],
)
def test_xml_of_data_is_refused(source):
    assert rejection(source.encode()).code == "unsupported_format"
