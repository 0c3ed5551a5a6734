import pytest

from lexstream.pipelines.acts.citations import act_id, citation_of, find_act_id, spellings_of, year_of
from lexstream.pipelines.errors import LexstreamError

TYPED = {
    "32016R0679": [
        "Regulation (EU) No 2016/679",
        "regulation 2016/679",
        "Reg. 2016/679",
        "EU Regulation 2016/679",
        "Regulation EU 2016/679",
        "Regulation 2016/679/EU",
        "Regolamento UE 679/2016",
        "VO (EU) 2016/679",
        "Κανονισμός (ΕΕ) 2016/679",
        "(EU) 2016/679 rendelet",
        "CELEX:32016R0679",
        " celex 32016r0679",
        "32016R679",
        "02016R0679",
        "02016R0679-20160504",
        "http://data.europa.eu/eli/reg/2016/679/oj",
        "https://eur-lex.europa.eu/legal-content/EN/TXT/?uri=CELEX%3A32016R0679&from=EN",
        "Regulation (EU) 2016/679 of the European Parliament of 27 April 2016, repealing Directive 95/46/EC",
    ],
    "31958R0001": ["Regulation 1/58", "Regulation No 1/1958"],
    "32003R0001": ["(EC) No 1/2003", "Council Regulation 1/2003", "Verordnung (EG) Nr. 1/2003"],
    "32008R0300": ["Règlement (CE) N o 300/2008", "règlement n° 300/2008", "N o 300/2008"],
    "32006R2016": ["Regulation (EC) No 2016/2006", "Regulation (EC) 2016/2006"],
    "32019R2088": ["Regulation 2019/2088", "Regulation (EU) No 2019/2088"],
    "31995L0046": ["95/46/EC", "Directive 95/46", "dir. 1995/46/ec", "Οδηγία 95/46/ΕΚ"],
    "32013D1313": ["Decision No 1313/2013/EU"],
    "32002F0584": ["Council Framework Decision 2002/584/JHA"],
    "52022PC0165": ["COM(2022) 165", "com(2022)165 final", "COM/2022/165"],
    "gr:law/2015/4330": [
        "ν. 4330/2015",
        "Νόμος 4330/2015",
        "N.4330/2015",
        "Law 4330/2015",
        "GR:law/2015/4330",
    ],
    "gr:pd/2008/29": ["ΠΔ 29/2008", "Π.Δ. 29/2008", "π.δ. 29/08", "Προεδρικό Διάταγμα 29/2008", "PD 29/2008"],
    "gr:nd/1973/187": ["ν.δ. 187/1973"],
}


@pytest.mark.parametrize(("typed", "act"), [(typed, act) for act, forms in TYPED.items() for typed in forms])
def test_an_act_is_found_as_lawyers_type_it(typed, act):
    assert act_id(typed) == act


@pytest.mark.parametrize(
    "typed",
    [
        "",
        "GDPR",
        "2016/679",
        "1907/2006/EC",
        "Directive",
        "Directives 85/577/EEC and 97/7/EC",
        "fines under Regulation 1/2003",
    ],
)
def test_what_names_no_single_act_is_refused_with_examples(typed):
    assert find_act_id(typed) is None
    with pytest.raises(LexstreamError, match=r"does not name one act.*Regulation 2016/679"):
        act_id(typed)


@pytest.mark.parametrize(
    ("act", "citation", "year"),
    [
        ("32011L0083", "Directive 2011/83/EU", 2011),
        ("31993L0013", "Directive 93/13/EEC", 1993),
        ("32009L0138", "Directive 2009/138/EC", 2009),
        ("32019L2161", "Directive (EU) 2019/2161", 2019),
        ("32003R0001", "Regulation (EC) No 1/2003", 2003),
        ("32009R1223", "Regulation (EC) No 1223/2009", 2009),
        ("31992R1768", "Regulation (EEC) No 1768/92", 1992),
        ("32002F0584", "Framework Decision 2002/584/JHA", 2002),
        ("52022PC0165", "COM(2022) 165", 2022),
        ("gr:pd/2008/29", "Π.Δ. 29/2008", 2008),
        ("32016R0679R(02)", "32016R0679R(02)", 2016),
        ("22005A0517(01)", "22005A0517(01)", 2005),
    ],
)
def test_an_acts_citation_leads_back_to_it(act, citation, year):
    assert (citation_of(act), year_of(act)) == (citation, year)
    assert act_id(citation) == act_id(act) == act


def test_a_com_number_stands_for_a_proposal_or_a_communication():
    assert spellings_of(act_id("COM(2019) 640")) == ["52019PC0640", "52019DC0640"]


@pytest.mark.parametrize(
    "typed", ["(EU) 2016/679", "EU 2016/679", "(UE) 2016/0679", "(ΕΕ) 2016/679", "2016/679/EU"]
)
def test_a_number_of_the_shared_count_stands_for_an_act_of_any_kind(typed):
    assert act_id(typed) == act_id(act_id(typed)) == "(EU) 2016/679"
    assert {"32016R0679", "32016L0679", "32016D0679"} <= set(spellings_of(act_id(typed)))
    assert find_act_id("(EU) 2011/83") is None  # a directive and a decision have that number


def test_only_a_regulation_has_its_year_last_after_a_bracketed_mark():
    assert act_id("(EC) 1907/2006") == "32006R1907"
