import base64
import gzip
import subprocess
from email.message import EmailMessage
from email.policy import SMTP

import pytest

from lexstream.pipelines.errors import NeedsOcrError
from lexstream.pipelines.reading import read_document
from lexstream.schemas.documents import Limits
from tests.pipelines.reading.builders import (
    ENGLISH,
    GREEK,
    SCAN,
    encrypted_pdf,
    html,
    mail,
    mime_part,
    multipart,
    page,
    paragraphs,
    pdf,
    pdf_with_scans,
    rejection,
    signed,
    zipped,
)

NOTE = "Please find the act attached."
BODY = mime_part(NOTE.encode(), "text/plain")


def codes(document):
    return [warning.code for warning in document.warnings]


def attached(content, name="act.pdf"):
    return mime_part(content, headers=f'Content-Disposition: attachment; filename="{name}"\n')


@pytest.fixture(scope="module")
def openssl_cms(tmp_path_factory):
    folder = tmp_path_factory.mktemp("signer")

    def openssl(arguments, data=b""):
        return subprocess.run(
            ["openssl", *arguments.split()], input=data, cwd=folder, capture_output=True, check=True
        ).stdout

    openssl("req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key -out certificate")
    return lambda arguments, data: openssl(f"cms {arguments}", data)


SIGN = "-sign -signer certificate -inkey key"


@pytest.mark.parametrize("form", ["DER", "DER -stream", "PEM", "PEM -stream", "SMIME"])
def test_a_signed_file_is_read_and_says_that_it_was_not_checked(openssl_cms, form):
    document = read_document(openssl_cms(f"{SIGN} -binary -nodetach -outform {form}", pdf(page(ENGLISH))))
    assert (document.text, codes(document)) == (ENGLISH, ["signature_not_checked"])


@pytest.mark.parametrize("size", [0, 100, 1000, 70_000])
def test_bare_base64_is_known_at_every_length(size):
    assert read_document(base64.b64encode(signed(b"The act" + b" " * size))).text == "The act"


def test_a_clear_signed_email_is_read_without_its_signature(openssl_cms):
    document = read_document(openssl_cms(f"{SIGN} -text", ENGLISH.encode()))
    assert (document.text, codes(document)) == (ENGLISH, ["signature_not_checked"])


def test_a_signature_that_shows_no_document_says_why(openssl_cms):
    assert rejection(openssl_cms(f"{SIGN} -outform DER", b"The act")).code == "metadata_only"
    assert rejection(openssl_cms("-encrypt -outform DER certificate", b"The act")).code == "encrypted"
    assert rejection(openssl_cms("-encrypt certificate", b"The act")).code == "encrypted"
    assert rejection(signed(ENGLISH.encode())[:-50]).code == "corrupt"


def test_the_attachment_leads_and_the_covering_note_follows_once():
    message = EmailMessage(SMTP)
    message["From"], message["To"], message["Subject"] = "a@example.org", "b@example.org", "Νέος νόμος"
    message.set_content(NOTE)
    message.add_alternative(f"<p>{NOTE}</p>", subtype="html")
    message.get_body().add_related(b"\x89PNG", "image", "png", cid="<logo>")
    message.add_attachment(pdf(page(ENGLISH)), "application", "pdf", filename="νόμος.pdf")
    document = read_document(bytes(message))
    assert (document.text, document.warnings) == (f"{ENGLISH}\n\nΝέος νόμος\n{NOTE}", [])
    assert document.title == ENGLISH.split("\n")[0]


def test_a_forwarded_email_gives_its_attachment():
    inner = mail(multipart(BODY, attached(pdf(page(ENGLISH)))))
    outer = mail(multipart(BODY, b"Content-Type: message/rfc822\n\n" + inner))
    assert read_document(outer).text == f"{ENGLISH}\n\n{NOTE}\n\n{NOTE}"


def test_the_longest_attachment_is_a_part_even_without_articles():
    texts = ["Guidelines on herring\n" + "The herring is counted at sea. " * 20]
    texts += [
        f"Act on {fish}\nArticle 1\nThe {fish} is a fish.\nArticle 2\nIt is caught."
        for fish in ("sprat", "cod")
    ]
    document = read_document(mail(multipart(BODY, *(attached(text.encode()) for text in texts))))
    assert [act.title for act in document.acts] == ["Guidelines on herring", "Act on sprat", "Act on cod"]


def test_an_attachment_without_articles_beside_acts_is_a_part_and_the_covering_note_is_none():
    acts = [f"Regulation on {name}\nArticle 1\n{ENGLISH}\nArticle 2\n{ENGLISH}" for name in ("bus", "rail")]
    decision = "The quota for cod in the North Sea is closed to all fishing vessels. " * 4
    texts = [*acts, decision.strip()]
    document = read_document(mail(multipart(BODY, *(attached(text.encode()) for text in texts))))
    assert sorted(document.text[act.start : act.end] for act in document.acts) == sorted(texts)


def test_each_attached_act_keeps_its_own_articles():
    acts = [
        f"Act on {fish}\nArticle 1\nThe {fish} is a fish.\nArticle 2\nIt is caught."
        for fish in ("sprat", "cod")
    ]
    document = read_document(mail(multipart(BODY, *(attached(act.encode()) for act in acts))))
    assert [document.text[act.start : act.end] for act in document.acts] == acts
    articles = [piece for piece in document.outline.pieces if piece.kind == "article"]
    texts = [document.text[piece.start : piece.end].strip() for piece in articles]
    assert texts[2:] == ["Article 1\nThe cod is a fish.", "Article 2\nIt is caught."]


def test_attached_scans_share_the_pages_of_ocr():
    asked = []

    def ocr(_, pages):
        asked.extend(pages)
        return [ENGLISH] * len(pages)

    read_document(mail(multipart(*[attached(pdf_with_scans(SCAN, SCAN))] * 3)), Limits(ocr_pages=3), ocr=ocr)
    assert len(asked) == 3


def test_a_parts_declared_encoding_is_used():
    assert (
        read_document(mail(mime_part("Улов".encode("koi8-r"), "text/plain; charset=koi8-r"))).text == "Улов"
    )
    for wrong in ("us-ascii", "no-such-charset"):
        assert (
            read_document(mail(mime_part(GREEK.encode("cp1253"), f"text/plain; charset={wrong}"))).text
            == GREEK
        )


def test_headers_of_any_length_are_passed():
    relays = b"Received: from a.example.org\n\tby b.example.org\n" * 500
    assert read_document(relays + mail(mime_part(html(paragraphs(ENGLISH)), "text/html"))).text == ENGLISH


def test_a_body_that_is_a_fragment_of_html_loses_its_tags():
    assert read_document(mail(mime_part(b"The <b>act</b><br>On cod", "text/html"))).text == "The act\nOn cod"


def test_a_pdf_attached_without_base64_does_not_hide_the_email():
    attachment = b"Content-Type: application/pdf\n\n" + pdf(page(ENGLISH))
    assert read_document(mail(multipart(BODY, attachment))).text == f"{ENGLISH}\n\n{NOTE}"


def test_a_memorandum_is_no_email():
    memorandum = f"From: The Commission\nTo: The Council\nSubject: Cod\n\n{ENGLISH}"
    assert sorted(read_document(memorandum.encode()).text.split("\n")) == sorted(memorandum.split("\n"))


def test_a_covering_note_is_not_classified_in_place_of_an_unreadable_act():
    notice = rejection(mail(multipart(BODY, attached(encrypted_pdf()))))
    assert notice.code == "encrypted" and "act.pdf" in notice.message


def test_an_unreadable_attachment_beside_an_act_is_named_in_a_warning():
    document = read_document(mail(multipart(attached(ENGLISH.encode()), attached(bytes(99), "data.bin"))))
    assert (document.text, codes(document)) == (ENGLISH, ["attachment_not_read"])
    assert "data.bin" in document.warnings[0].message


def test_an_attached_scan_asks_for_ocr():
    with pytest.raises(NeedsOcrError):
        read_document(mail(multipart(BODY, attached(pdf_with_scans(SCAN)))))


def test_a_truncated_email_and_a_mailbox_are_rejected():
    message = mail(multipart(BODY, attached(ENGLISH.encode())))
    assert rejection(message[:-60]).code == "corrupt"
    assert "mailbox" in rejection((b"From a@example.org Mon Mar  3 10:00:00 2031\n" + message) * 2).message


@pytest.mark.parametrize(
    ("piece", "times", "limit"),
    [(b"word ", 10_000_000, "50,000,000 bytes"), (b"a\n", 1_000_000, "lines"), (b"a\r", 1_000_000, "lines")],
)
def test_an_email_that_would_fill_the_memory_is_refused(piece, times, limit):
    notice = rejection(mail(b"\n" + piece * times))
    assert notice.code == "too_large" and limit in notice.message


def test_an_emails_parts_are_bounded_in_number_and_depth():
    assert "10,000 parts" in rejection(mail(multipart(*[b"\n"] * 10_001))).message
    nested = b"".join(b"Content-Type: multipart/mixed; boundary=%d\n\n--%d\n" % (n, n) for n in range(2000))
    assert "20 nested parts" in rejection(mail(nested)).message


def test_a_subject_in_raw_utf_8_and_a_forwarded_email_in_base64_are_read():
    forwarded = mime_part(mail(BODY, "Νέος νόμος"), "message/rfc822")
    assert read_document(mail(multipart(forwarded))).text == f"Νέος νόμος\n{NOTE}"


def test_spaces_after_a_soft_line_break_part_no_word():
    part = b"Content-Transfer-Encoding: quoted-printable\n\nDie Geb=C3= \t\r\n=BChr ist f=C3=A4llig."
    assert read_document(mail(part)).text == "Die Gebühr ist fällig."


def test_a_zip_of_one_document_is_read():
    members = {"act/": "", "act/text": ENGLISH, "act/figure.jpg": b"\xff", "__MACOSX/._text": b"\0"}
    assert read_document(zipped(members)).text == ENGLISH
    container = zipped({"mimetype": "", "act.txt": ENGLISH, "META-INF/signatures0.xml": ""})
    assert codes(read_document(container)) == ["signature_not_checked"]


def test_wrappers_nest_six_deep_and_no_deeper():
    data = ENGLISH.encode()
    for wrap in (signed, gzip.compress) * 3:
        data = wrap(data)
    document = read_document(data, Limits(characters=len(ENGLISH)))
    assert (document.text, codes(document)) == (ENGLISH, ["signature_not_checked"])
    assert "6 nested wrappers" in rejection(signed(data)).message


@pytest.mark.parametrize(("limit", "most"), [("characters", 500), ("markup_nodes", 25)])
def test_attachments_share_the_limits(limit, most):
    attachment, limits = attached(html(paragraphs(ENGLISH))), Limits(**{limit: most})
    assert read_document(mail(multipart(attachment)), limits).text == ENGLISH
    assert limit in rejection(mail(multipart(*[attachment] * 4)), limits).message
