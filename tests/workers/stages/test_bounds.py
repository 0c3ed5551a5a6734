"""A result stays small and shallow, whatever the file holds."""

import json

import pytest

from tests.support.acts import AIR

DECISION = """Αριθμ. {number} (999)
Έγκριση υπερωριακής απασχόλησης των υπαλλήλων του δήμου για την καθαριότητα και την ύδρευση.
Ο ΥΠΟΥΡΓΟΣ ΕΣΩΤΕΡΙΚΩΝ
Έχοντας υπόψη τις διατάξεις του νόμου, αποφασίζουμε την έγκριση της δαπάνης.
"""


def gazette(acts):
    front = "ΕΦΗΜΕΡΙΔΑ ΤΗΣ ΚΥΒΕΡΝΗΣΕΩΣ\nΤΕΥΧΟΣ ΔΕΥΤΕΡΟ\nΠΕΡΙΕΧΟΜΕΝΑ\n"
    return front + "".join(DECISION.format(number=number) for number in range(acts))


def codes(result):
    return [warning["code"] for warning in result["warnings"]]


def test_parts_past_the_limit_are_left_out_with_a_warning(bench):
    (result,) = bench.put("a.txt", gazette(520))
    assert len(result["parts"]) == 500 and "parts_cut" in codes(result)


def test_a_large_result_is_cut_to_the_limit_and_keeps_its_labels(new_bench):
    bench = new_bench(limits={"result_bytes": 15_000})
    (result,) = bench.put("a.txt", gazette(60))
    ((_, stored),) = bench.services.archive.scan()
    assert len(stored.message) <= 15_000
    assert result["labels"] and result["parts"] and "result_cut" in codes(result)


def test_a_result_that_cannot_be_cut_is_a_rejection_naming_the_limit(new_bench):
    bench = new_bench(limits={"result_bytes": 15_000})
    (result,) = bench.put("a.json", json.dumps({"text": AIR, "metadata": {"note": "x" * 20_000}}))
    assert "result_bytes" in result["error"]["message"]
    assert len(json.dumps(result)) < 15_000
    assert bench.services.dead_letters.count() == 1


@pytest.mark.parametrize(("depth", "kind"), [(32, "classified"), (33, "rejected"), (198, "rejected")])
def test_metadata_is_bounded_in_depth(bench, depth, kind):
    metadata = json.loads('{"a":' * depth + "1" + "}" * depth)
    (result,) = bench.put("a.json", json.dumps({"text": AIR, "metadata": metadata}))
    assert result["type"] == kind
