import gzip
import io
import json
import time
from datetime import date
from itertools import pairwise

import httpx
import pytest
from PIL import Image

from lexstream.pipelines.errors import NeedsOcrError
from lexstream.pipelines.reading import decoding, read_document
from lexstream.schemas.codes import LANGUAGES
from lexstream.workers.errors import OutageError
from lexstream.workers.producers.eurlex.cellar import part_links
from lexstream.workers.producers.eurlex.client import Client, HttpReply
from tests.pipelines.reading.builders import SCAN, page, pdf, pdf_with_scans
from tests.support.acts import AIR, FISH, VAT, chapter
from tests.support.cellar import CHALLENGE, Stub, recorded
from tests.support.environment import shared

ACT = f"3{date.today().year}R0001"


def real(name):
    return shared(f"data/files/eu/{name}").read_bytes()


def outcomes(results):
    return sorted((result["document"]["id"], result["type"], result["cause"]) for result in results)


def stored_text(producer, celex):
    return read_document(producer.services.store.get(f"eurlex/en/{celex}").data).text


def test_only_a_change_of_the_text_gives_another_result(cellar, producer):
    page = real("oj-act-by-act_32025R1945_en.xhtml")
    cellar.publish("32025R1945", page)
    (new,) = producer.sync()
    assert outcomes([new]) == [("eurlex:32025R1945:en", "classified", "new")]
    assert new["document"]["celex"] == "32025R1945"

    rendered_anew = page.replace(b"generated_on:20250929", b"generated_on:20261201").replace(
        b'id="d1e', b'id="d2e'
    )
    assert rendered_anew != page
    for unchanged in (page, rendered_anew):
        cellar.publish("32025R1945", unchanged, action="update")
        assert producer.sync() == []
    assert len(cellar.asked("/DOC_1")) == 3

    cellar.publish("32025R1945", page.replace(b"Article", b"Section"), action="update")
    assert outcomes(producer.sync()) == [("eurlex:32025R1945:en", "classified", "changed")]
    assert producer.pending() == []


def relations(result):
    return [(each["type"], each["act"], each["location"]) for each in result["relations"]]


def test_cellars_own_relations_come_first(cellar, producer):
    cellar.publish("32025R1945", real("oj-act-by-act_32025R1945_en.xhtml"))
    cellar.state("""[] cdm:resource_legal_id_celex "32025R1945"^^xsd:string ;
        cdm:resource_legal_repeals_resource_legal
            [ cdm:resource_legal_id_celex "32015D1506"^^xsd:string ] .""")
    (result,) = producer.sync()
    assert relations(result) == [("repeals", "32015D1506", None), ("supplements", "32014R0910", "title")]


def test_an_act_does_not_wait_for_its_relations(cellar, producer):
    cellar.publish("32025R1945", real("oj-act-by-act_32025R1945_en.xhtml"))
    cellar.faults["sparql"] += [(500, {}, b"")] * 10
    (result,) = producer.sync()
    assert relations(result) == [("supplements", "32014R0910", "title")]


def test_old_and_current_layouts_are_both_read(cellar, producer):
    cellar.publish("32001L0029", real("pre2004-html_32001L0029_en.html"))
    cellar.publish("32024R0903", real("oj-act-by-act_32024R0903_en.xhtml"))
    titles = {
        result["document"]["celex"]: result["document"]["title"]
        for result in producer.sync()
        if result["labels"]
    }
    assert "copyright" in titles["32001L0029"]
    assert "interoperability" in titles["32024R0903"]


def test_a_late_translation_is_found_whether_or_not_it_is_announced(cellar, new_producer):
    producer = new_producer(languages=["en", "de", "el"])
    cellar.publish(ACT, AIR)
    assert outcomes(producer.sync()) == [(f"eurlex:{ACT}:en", "classified", "new")]
    assert [fetch.languages for fetch in producer.pending()] == [["de", "el"]]

    cellar.hold(ACT, real("pre2004-html_32002F0584_de.html"), language="deu")
    assert outcomes(producer.sync()) == [(f"eurlex:{ACT}:de", "classified", "new")]

    producer = new_producer(languages=["en", "de", "el"], recheck_days=0)
    assert (producer.sync(), producer.pending()) == ([], [])
    cellar.hold(ACT, "Κανονισμός για τα δικαιώματα των επιβατών στις αεροπορικές μεταφορές", language="ell")
    cellar.announce(ACT, language="ell")
    assert outcomes(producer.sync()) == [(f"eurlex:{ACT}:el", "classified", "new")]
    assert [request.language for request in cellar.asked("/celex/")].count("eng") == 1


def test_an_act_is_fetched_and_classified_in_all_official_languages(cellar, new_producer):
    producer = new_producer(languages="all")
    thesaurus = json.loads(gzip.decompress(shared("data/taxonomies/eurovoc_thesaurus.json.gz").read_bytes()))
    names = [concept["pref"] for concept in thesaurus["concepts"].values()]
    fishing = [each for each in names if each.get("en", "").startswith("fishing ")]
    for code, in_cellar in LANGUAGES.items():
        cellar.hold(ACT, ", ".join(each.get(code, "") for each in fishing), language=in_cellar)
    cellar.announce(ACT)
    chapters = {result["document"]["language"]: result["ranking"][0][0]["id"] for result in producer.sync()}
    assert chapters == dict.fromkeys(LANGUAGES, "04")


def test_in_first_mode_an_act_has_one_result_in_the_best_language_it_had(cellar, new_producer):
    producer = new_producer(languages=["el", "de", "en"], language_mode="first")
    cellar.hold(ACT, real("pre2004-html_32002F0584_de.html"), language="deu")
    cellar.publish(ACT, AIR)
    cellar.faults[".deu/"] = [(503, {}, b"")]
    assert producer.sync() == []
    assert outcomes(producer.sync()) == [(f"eurlex:{ACT}:de", "classified", "new")]

    cellar.publish(ACT, "Κανονισμός για το ευρωπαϊκό ένταλμα σύλληψης", language="ell", action="update")
    assert (producer.sync(), producer.pending()) == ([], [])


@pytest.mark.parametrize(
    "first", ["pre2004-html_32004L0056_en.html", "oj-prefixed-classes_32013R1123_en.xhtml"]
)
def test_every_part_of_an_act_is_read_in_order(cellar, producer, first):
    parts = [
        real(first),
        real("proposal_COM-2025-11_en.html"),
        b"<html><body><img src='map.png'></body></html>",
    ]
    cellar.publish(ACT, *parts, "<p>Annex &lt;script&gt; &amp; tables</p>")
    (result,) = producer.sync()
    act, annex = map(read_document, parts[:2])
    assert stored_text(producer, ACT).split() == f"{act.text} {annex.text} Annex <script> & tables".split()
    assert (result["document"]["title"], result["document"]["published"]) == (act.title, str(act.published))


def scanned(text, kind):
    if kind == "PDF":
        return pdf_with_scans(SCAN, showing=text)
    picture = io.BytesIO()
    Image.open(io.BytesIO(decoding.render(pdf(page(text)), 0))).save(picture, kind)
    return picture.getvalue()


@pytest.mark.parametrize(
    ("kinds", "read"),
    [
        (["PDF", "PDF", "PDF"], [0, 1, 2]),
        (["PNG", "JPEG"], [0, 1]),
        (["text", "PNG", "TIFF", "text"], [0, 2, 3]),
    ],
)
def test_every_scanned_page_of_an_act_is_read_in_order(cellar, producer, kinds, read):
    texts = [f"This is the chapter on {subject}." for subject in ("aviation", "fish", "taxes", "customs")]
    files = [
        f"<p>{text}</p>" if kind == "text" else scanned(text, kind)
        for text, kind in zip(texts, kinds, strict=False)
    ]
    cellar.publish(ACT, *files)
    producer.follow()
    producer.fetch()
    stored = producer.services.store.get(f"eurlex/en/{ACT}").data
    with pytest.raises(NeedsOcrError):
        read_document(stored)

    def recognise(scan, _pages):
        return [texts[files.index(scan)]]

    assert read_document(stored, ocr=recognise).text.split() == " ".join(texts[n] for n in read).split()
    assert producer.cellar.act(ACT, None, "en") == stored


def test_an_act_waits_for_a_part_that_fails_and_is_rejected_for_one_that_is_corrupt(cellar, producer):
    cellar.publish(ACT, AIR, real("oj-act-by-act_32025R1945_en.xhtml")[:9000])
    cellar.faults["/DOC_2"] = [(404, {}, b"")]
    assert producer.sync() == []
    assert producer.sync()[0]["error"]["code"] == "corrupt"


def test_an_act_that_is_only_a_pdf_is_fetched_until_its_html_comes(cellar, producer):
    pdf = real("pdf_32022R0868_en.pdf")
    cellar.hold_as(ACT, "fmx4", b"<ACT/>")
    cellar.hold_as(ACT, "pdfa1a", pdf)
    cellar.hold_as(ACT, "pdfa2a", b"not English", language="deu")
    cellar.announce(ACT)
    (result,) = producer.sync()
    assert (result["type"], producer.services.store.get(f"eurlex/en/{ACT}").data) == ("classified", pdf)
    cellar.publish(ACT, FISH, action="update")
    assert [chapter(result) for result in producer.sync()] == ["04"]


def test_the_catalogues_best_format_is_found_by_number_with_its_parts_in_order(cellar, new_producer):
    parts = [f"<p>Part {number} of the regulation</p>".encode() for number in range(11)]
    cellar.hold_as(ACT, "pdf", b"%PDF-")
    cellar.hold_as(ACT, "xhtml", *parts)
    producer = new_producer(feed=False, celex=[ACT])
    cellar.faults["sparql"] = [(503, {}, b"")]
    assert producer.sync() == []  # and it is not taken for absent
    producer.sync()
    assert [int(word) for word in stored_text(producer, ACT).split() if word.isdigit()] == list(range(11))


def test_the_recorded_list_of_parts_is_understood():
    links = part_links(recorded("cellar_300_multiple_choice.html"))
    assert [link.rpartition("/")[2] for link in links] == ["DOC_1", "DOC_2"]


def test_an_only_item_need_not_be_the_first(cellar, producer):
    cellar.publish(ACT, FISH, first_item=2)
    assert [chapter(result) for result in producer.sync()] == ["04"]


def test_bracketed_numbers_and_corrigenda_are_documents_of_their_own(cellar, producer):
    cellar.publish("32012D0243", AIR)
    cellar.publish("32012D0243(01)", FISH)
    cellar.publish("32012D0243R(01)", VAT, by_celex=False)
    assert {result["document"]["id"]: chapter(result) for result in producer.sync()} == {
        "eurlex:32012D0243:en": "07",
        "eurlex:32012D0243(01):en": "04",
        "eurlex:32012D0243R(01):en": "09",
    }
    assert cellar.asked("/celex/32012D0243%2801%29")


def test_what_is_no_text_leaves_the_act_pending_and_others_unharmed(cellar, new_producer):
    producer = new_producer(recheck_days=0, retry_seconds=0.0005)
    cellar.faults[ACT] = [
        (202, {"x-amzn-waf-action": "challenge"}, b""),
        (202, {}, b""),
        (202, {}, CHALLENGE),
        (200, {}, CHALLENGE),
        (200, {}, b" \n"),
        (200, {"Content-Length": 5000}, AIR[:100].encode()),
        (500, {}, b"Internal error"),
        (403, {}, b"Forbidden"),
        (300, {}, b""),
    ]
    cellar.publish(ACT, AIR)
    cellar.publish("32020R0002", FISH)
    assert [chapter(result) for result in producer.sync()] == ["04"]
    while cellar.faults[ACT]:
        assert producer.sync() == []
        assert [fetch.celex for fetch in producer.pending() if fetch.problem] == [ACT]
    assert outcomes(producer.sync()) == [(f"eurlex:{ACT}:en", "classified", "new")]


def test_a_text_past_the_limit_is_rejected_by_name(cellar, new_producer):
    producer = new_producer()
    producer.system.configure(limits={"object_bytes": 20_000})
    producer = type(producer)(producer.bench)
    cellar.publish(ACT, AIR * 1000)
    assert producer.sync()[0]["error"]["code"] == "too_large"
    assert len(producer.services.store.get(f"eurlex/en/{ACT}").data) == 20_001


def test_a_slow_producer_cannot_put_back_an_older_text(cellar, producer, new_producer):
    other = new_producer()

    def overtaken():
        cellar.hold(ACT, VAT)
        other.fetch()
        return 200, {}, AIR.encode()

    cellar.publish(ACT, AIR)
    cellar.faults["/DOC_1"] = [overtaken]
    assert [chapter(result) for result in producer.sync()] == ["09"]
    assert (producer.sync(), producer.pending()) == ([], [])


def test_requests_keep_their_distance_and_obey_retry_after(cellar):
    client, url = Client(cellar.url, 20), f"{cellar.url}/EN/display-feed.rss"
    cellar.faults["rss"] = [(429, {"Retry-After": "1"}, b"")]
    started = time.monotonic()
    assert [client.get(url, {}).status for _ in range(6)] == [429, *[200] * 5]
    assert next(later.time - earlier.time for earlier, later in pairwise(cellar.requests)) >= 1
    assert time.monotonic() - started >= 1.2


def test_links_are_followed_only_to_the_configured_host(cellar, producer):
    visits = []
    with Stub(lambda request: visits.append(request) or (200, {}, AIR.encode())) as elsewhere:
        choices = recorded("cellar_300_multiple_choice.html")
        cellar.faults[ACT] = [
            (303, {"Location": f"{elsewhere.url}/DOC_1"}, b""),
            (300, {}, choices.replace(b"http://publications.europa.eu", elsewhere.url.encode())),
        ]
        cellar.publish(ACT, AIR)
        for _ in range(2):
            assert producer.sync() == []
            assert "leads away" in producer.pending()[0].problem
    assert visits == []


def test_a_plain_link_takes_the_configured_scheme_and_a_lookalike_host_is_refused():
    client = Client("https://cellar.invalid", 1)
    reply = HttpReply(httpx.URL("https://cellar.invalid/resource/celex/1"), 303, httpx.Headers(), b"")
    assert client.own_link(reply, "http://cellar.invalid/a%2Fb?c") == "https://cellar.invalid/a%2Fb?c"
    for link in (
        "https://cellar.invalid.example/",
        "https://cellar.invalid@other.invalid/",
        "//other.invalid",
    ):
        with pytest.raises(OutageError, match="leads away"):
            client.own_link(reply, link)
