import json

import pytest

from lexstream.pipelines.text.names import translated_name
from tests.support.environment import shared


@pytest.mark.parametrize(
    ("step", "language", "name"),
    [
        ("20 TRADE", "de", "HANDEL"),
        ("1002 long-term financing", "cs", "dlouhodobé financování"),
        ("07.40 Air transport", "fr", "Transport aérien"),
        ("07.30 Shipping", "de", "Beförderung auf dem Seeweg"),
        ("09.40 Other taxes", "de", "Steuer, Sonstiges"),
        ("Air transport and road transport", "fr", "Transport aérien, transport routier"),
        ("07.40 Air transport", "en", "Air transport"),
        ("07.40 Air transport", "no", "Air transport"),
        ("Desk of odds and ends", "fr", "Desk of odds and ends"),
    ],
)
def test_a_label_gets_eurovocs_name_or_keeps_its_own(step, language, name):
    assert translated_name(step, language) == name


@pytest.mark.parametrize("language", ["bg", "el", "fi", "ga", "hr"])
def test_every_heading_of_the_directory_has_a_name(language):
    headings = json.loads(shared("data/taxonomies/directory_codes_en.json").read_bytes()).values()
    assert [heading for heading in headings if translated_name(heading, language) == heading] == []
