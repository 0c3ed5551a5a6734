import pytest

from pipelines.text.names import translated_name


@pytest.mark.parametrize(
    ("step", "language", "name"),
    [
        ("20 TRADE", "de", "HANDEL"),
        ("1002 long-term financing", "cs", "dlouhodobé financování"),
        ("07.40 Air transport", "fr", "transport aérien"),
        ("Air transport and road transport", "fr", "transport aérien, transport routier"),
        ("07.40 Air transport", "en", "Air transport"),
        ("07.40 Air transport", "no", "Air transport"),
        ("Desk of odds and ends", "fr", "Desk of odds and ends"),
    ],
)
def test_a_label_gets_eurovocs_name_or_keeps_its_own(step, language, name):
    assert translated_name(step, language) == name
