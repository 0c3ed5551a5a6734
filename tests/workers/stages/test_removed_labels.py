"""A label that an editor removed goes out in no part and no segment."""

import json

import pytest

from lexstream.schemas.decisions import Decision
from lexstream.schemas.results import Classification, Label, ModelInfo, Part, Segment
from lexstream.schemas.work import ALL_MODELS
from lexstream.workers.archive.results import result_key
from lexstream.workers.decisions.overlay import laid_over
from lexstream.workers.decisions.records import INDEX
from lexstream.workers.decisions.rulings import Ruling, infer_removed
from tests.support.acts import OMNIBUS
from tests.support.editing import corrected, decide

PLAIN = {"models": ["eu-directory"]}
SPLIT = PLAIN | {"articles": True}
# The whole is about fisheries. Transport is only the subject of Article 1.
ACT = OMNIBUS.replace(
    "various urgent measures", "fishing opportunities for cod and other fish stocks"
).replace("(1) Several measures are urgent.", "(1) Fishing vessels catch too much of these stocks.")


def labels(ids):
    """`07.40` lies below `07`."""
    steps = [[id_[:end] for end in range(2, len(id_) + 1, 3)] for id_ in ids.split()]
    return [Label(id=path[-1], path=path, path_ids=path, score=1) for path in steps]


def chapters(results):
    (result,) = results
    return {label["path_ids"][0] for each in result["segments"] for label in each["labels"]} & {"04", "07"}


@pytest.mark.parametrize(
    ("shown", "chosen", "of_piece", "left"),
    [
        ("07.40 04", "04", "07.40 07.40.10 07.20 07 04.10 09", "04.10 09"),
        ("07.40", "07", "07.40.10 07.40", "07"),
        ("07.40", "07", "07.40 07.20", "07.20"),
        ("07.40", "07.20", "07.40", "07"),
        ("07.40", "07.40 09", "07.40.10 04", "07.40.10 04"),
        ("07.40", "", "07.40 04", ""),
    ],
)
def test_a_piece_loses_what_the_editor_saw_and_did_not_keep(shown, chosen, of_piece, left):
    piece = {"start": 0, "end": 1, "labels": labels(of_piece)}
    output = Classification(
        labels=labels(shown),
        parts=[Part(title="", **piece)],
        segments=[Segment(kind="article", number="1", heading=None, **piece)],
    )
    signed = {"by": "ana", "at": 0, "document_id": "act", "model": ModelInfo(name="a", version="1")}
    decision = Decision(action="correct", labels=labels(chosen), reviewed=output, **signed)
    decision.removed = infer_removed(decision, [])
    published = laid_over([Ruling(decision=decision, effect="in_force")], output)
    assert published.parts[0].labels == published.segments[0].labels == labels(left)


def test_a_removed_label_stays_out_until_it_is_added_or_undone(new_bench):
    bench = new_bench(routes=[SPLIT])
    (first,) = bench.put("act", ACT)

    def after(action, *typed, **request):
        decide(bench.system, "act", action, *typed, **request)
        return bench.sync()

    assert after("approve")[0]["segments"] == first["segments"]
    assert chapters(after("correct", "09")) == {"07"}  # she was not shown 07
    assert chapters(after("approve", by="bo")) == {"07"}
    assert chapters(after("correct", remove=["07"])) == set()
    assert chapters(after("correct", add=["04"])) == {"04"}
    assert chapters(after("correct")) == set()
    assert [chapters(after("undo")) for _ in range(4)] == [{"04"}, set(), {"07"}, {"07"}]
    assert after("undo")[0]["segments"] == first["segments"]


def test_later_segments_and_a_carried_over_decision_lack_it_and_it_matches_no_filter(new_bench):
    subscriptions = [{"name": "all"}, {"name": "fish", "filter": {"labels": ["04"]}}]
    bench = new_bench(routes=[PLAIN], subscriptions=subscriptions, decisions={"carry_over": True})
    bench.put("act", ACT)
    corrected(bench, "act", "09")
    bench.system.configure(routes=[SPLIT])
    bench.touch("act", redo=[ALL_MODELS])
    assert chapters(bench.sync()) == {"07"}
    assert chapters(bench.put("act", f"{ACT}\nDone at Brussels.")) == {"07"}
    assert [result["cause"] for result in bench.system.poll("fish")] == ["new", "corrected"]


def test_a_result_that_a_release_published_with_it_comes_right_once(new_bench):
    bench = new_bench(routes=[SPLIT])
    (first,) = bench.put("act", ACT)
    (published,) = corrected(bench, "act", "09")
    store, redis = bench.services.store, bench.services.redis
    (entry,) = store.scan("decisions/documents/")
    decision = json.loads(store.get(entry.key).data)
    del decision["removed"]
    store.put(entry.key, json.dumps(decision).encode())
    wrong = published | {"segments": first["segments"]}
    store.put(result_key(first["document"]["id"], "eu-directory"), json.dumps(wrong).encode())
    redis.delete(INDEX)
    redis.sadd(INDEX, "complete")

    bench.reconcile()
    (mended,) = bench.sync()
    assert (chapters([mended]), mended["cause"], mended["review"]) == ({"07"}, "corrected", wrong["review"])
    bench.reconcile()
    assert bench.queued() == []
    bench.touch("act")
    assert bench.sync() == []
