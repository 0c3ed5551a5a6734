"""Texts that a wrong encoding has garbled are mended or rejected, and others stay as they are."""

import gzip
import json

import pytest

from lexstream.pipelines.errors import RejectedError
from lexstream.pipelines.reading import read_document
from tests.pipelines.reading.builders import html, mail, mime_part, paragraphs, rejection

TEXTS = {  # model-written
    "de": "Verordnung über Gebühren.\nFür die Prüfung der Anträge werden Gebühren gemäß Absatz 2 erhoben.",
    "en": "The master’s logbook shall show the catch of each day.",
    "pl": "Rozporządzenie ministra.\nWłaściwy organ sporządza wykaz statków, które mogą łowić dorsza.",
    "cs": "Nařízení vlády.\nPříslušný úřad vede seznam plavidel, která smějí lovit tresku v Baltském moři.",
    "lt": "Įsakymas.\nKompetentinga institucija tvarko laivų, kurie gali žvejoti menkes jūroje, sąrašą.",
    "fr": "Arrêté.\nLe ministre tient à jour la liste des navires autorisés à pêcher près des côtes.",
    "el": "Άρθρο 1.\nΗ άδεια αλιείας χορηγείται από την υπηρεσία του νομού και ισχύει για ένα έτος.",
    "bg": "Наредба.\nОрганът води списък на корабите, които имат право да ловят треска в морето.",
}


def read(data):
    document = read_document(data)
    return document.text, document.title, document.language, document.warnings


@pytest.mark.parametrize("language", TEXTS)
def test_a_stray_byte_or_a_second_conversion_costs_nothing(language):
    data = TEXTS[language].encode()
    for saved in (data + b"\xa0\n", gzip.compress(data + b"\xa0\n"), data.decode("latin-1").encode()):
        assert read(saved) == read(data)


@pytest.mark.parametrize("head", ["", '<meta charset="utf-8">'])
@pytest.mark.parametrize("language", ["el", "bg"])
def test_a_page_with_a_stray_byte_loses_no_letter_to_its_spacing(language, head):
    """In UTF-8, Π and Р end in the byte of a no-break space, which HTML folds."""
    text = TEXTS[language] + " Πρόεδρος, ΠΡΑΞΗ, Υπουργός, Решение."
    page = html(paragraphs(text), head).replace(b"</p>", b"\xa0</p>", 1)
    assert read_document(page).text == text


def test_stray_bytes_in_utf_8_are_read_as_western_unless_the_file_was_cut():
    text = TEXTS["el"] * 3
    assert read_document(text.encode() + " § 5, café.".encode("cp1252")).text == f"{text} § 5, café."
    assert read_document(f"{text} ν".encode()[:-1]).text == f"{text} \ufffd"


def test_a_json_documents_title_and_metadata_are_mended_too():
    fields = {"title": "Gebühren", "text": TEXTS["de"], "metadata": {"desk": "Köln"}}
    document = read_document(json.dumps(fields, ensure_ascii=False).encode().decode("cp1252").encode())
    assert (document.title, document.metadata) == ("Gebühren", {"desk": "Köln"})


@pytest.mark.parametrize(
    ("language", "page", "declared"),
    [
        ("pl", "cp1250", "windows-1252"),
        ("pl", "iso8859-2", "windows-1250"),
        ("pl", "cp1250", "iso-8859-2"),
        ("cs", "iso8859-2", "windows-1252"),
        ("lt", "cp1257", "windows-1252"),
        ("fr", "cp1252", "windows-1250"),
        ("el", "cp1253", "windows-1251"),
        ("bg", "cp1251", "windows-1252"),
        ("bg", "cp1251", "windows-1250"),
    ],
)
def test_a_misdeclared_code_page_is_mended(language, page, declared):
    text = TEXTS[language]
    saved = html(paragraphs(text), f'<meta charset="{declared}">').decode().encode(page)
    assert read_document(saved).text == text
    assert read_document(mail(mime_part(text.encode(page), f"text/plain; charset={declared}"))).text == text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TEXTS["de"].encode("cp1252").decode(errors="replace"), "signs stand where accented letters were"),
        (TEXTS["el"].encode().decode("cp1252", "replace"), "stray byte or was converted twice"),
        (TEXTS["fr"].encode().decode("cp1252").replace("\xa0", " "), "stray byte or was converted twice"),
    ],
)
def test_a_text_that_has_lost_letters_is_rejected(text, cause):
    for data in (text.encode(), mail(mime_part(text.encode(), "text/plain"))):
        notice = rejection(data)
        assert notice.code == "garbled"
        assert cause in notice.message
        assert "as UTF-8" in notice.message


@pytest.mark.parametrize(
    "text",
    [
        "Article 2¹ of the Act¹ and the Annex³ allow 5 m² and 7 m³ of water, or 10 µg/m³ at 20 °C, for £5.",
        "Art. 22¹a. Pracodawca¹ żąda od osoby³ podania danych, które są niezbędne.",
        "DECISÃO DA COMISSÃO. SÃO TOMÉ E PRÍNCIPE NÃO É «IRMÃ» da região.",
        "HOTĂRÂRE. GUVERNUL ROMÂNIEI, ÎNTRUCÂT se aplică până în luna mai, hotărăşte.",
        "Ir-Regolament għandu jidħol fis-seħħ fl-għoxrin jum wara l-pubblikazzjoni f'Il-Ġurnal Uffiċjali.",
        "The decisions in Gazette Β΄ 433 and Γ΄ 12 are repealed.",
        "τον Ν. 2013/1992 (Α΄ 28), το Π.Δ. 418/1993 (Α΄ 177), το Π.Δ. 419/1993 (Α΄ 177)",
        "The members are Søren Kjær, Hélène Lefèvre, Jiří Černý, João Simões and Łukasz Żak.",
        "¿Qué es la pesca? ¡El artículo 1º y la disposición 2ª lo dicen!",
    ],
)
def test_real_signs_and_letters_stay(text):
    assert read_document(text.encode()).text == text


@pytest.mark.parametrize("page", ["cp850", "mac-roman"])
@pytest.mark.parametrize("language", ["de", "fr"])
def test_a_code_page_of_dos_or_the_old_mac_is_rejected(language, page):
    with pytest.raises(RejectedError, match="wrong encoding"):
        read_document(TEXTS[language].replace("’", "'").encode(page))
