import io

import pytest

from lexstream.pipelines.text import encoding
from lexstream.pipelines.text.encoding import encoding_of, open_text

GREEK = "Άρθρο 1\nΗ άδεια αλιείας χορηγείται από την υπηρεσία του νομού και ισχύει για ένα έτος."
POLISH = "Właściwy organ sporządza wykaz statków, które mają prawo łowić dorsza na Morzu Bałtyckim."


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (GREEK, "iso8859-7"),
        (GREEK, "cp1253"),
        (POLISH, "cp1250"),
        (POLISH, "iso8859-2"),
        ("Příslušný úřad vede seznam plavidel, která smějí lovit tresku v Baltském moři.", "cp1250"),
        ("Компетентният орган води списък на корабите, които имат право да ловят треска.", "cp1251"),
        ("Kompetentinga institucija tvarko laivų, kurie gali žvejoti menkes jūroje, sąrašą.", "cp1257"),
        ("L’autorité compétente tient à jour la liste des navires autorisés à pêcher.", "cp1252"),
    ],
)
def test_a_code_page_is_told_from_the_text(text, name):
    assert open_text(io.BytesIO(text.encode(name))).read() == text


def test_a_declaration_settles_what_the_text_cannot():
    for name in ("cp1250", "cp1252"):
        assert encoding_of(io.BytesIO(b"\xe8 a"), name) == name
        assert encoding_of(io.BytesIO(b'<meta charset="%s">\xe8 a' % name.encode())) == name


def test_utf_8_outweighs_a_declaration():
    assert encoding_of(io.BytesIO(GREEK.encode()), "cp1253") == "utf-8"


@pytest.mark.parametrize("opening", ["a" * 200, "α" * 100, "a" + "α" * 100])
def test_utf_8_is_read_wherever_the_sample_ends(opening, monkeypatch):
    monkeypatch.setattr(encoding, "SAMPLE_BYTES", 100)
    assert open_text(io.BytesIO((opening + GREEK).encode())).read() == opening + GREEK
