import numpy as np

from lexstream.pipelines.classification.engine import Inference, InferenceJob
from lexstream.pipelines.classification.verdict import Verdict
from lexstream.pipelines.models.base import Features
from lexstream.workers.stages.blobs import pack_inference, pack_jobs, unpack_inference, unpack_jobs


def test_arrays_of_any_type_and_layout_arrive_unchanged():
    arrays = {
        "odd": np.array([10, 2, 3], np.uint8),
        "strided": np.arange(12, dtype=np.float64).reshape(3, 4).T,
        "flags": np.array([True, False]),
        "more": np.array([[7], [8]], np.uint8),
        "index": np.array([2**40], np.int64),
        "scalar": np.array(1.5, np.float16),
    }
    sent = Features(arrays, np.empty((0, 2), np.int32), 0.5)
    (job,) = unpack_jobs(pack_jobs([InferenceJob("νόμοι\n", "1", [sent, sent])]))
    assert (job.reference, job.version, len(job.features)) == ("νόμοι\n", "1", 2)
    got = job.features[1]
    assert (got.passages.shape, got.coverage) == ((0, 2), 0.5)
    for name, array in arrays.items():
        np.testing.assert_array_equal(got.arrays[name], array, strict=True)
        assert got.arrays[name].flags.aligned and got.arrays[name].flags.writeable


def test_verdicts_and_states_arrive_together():
    verdict = Verdict(choices=[], ranking=[[(3, 0.25)]], coverage=1, needs_review=True)
    states = [[np.ones((2, 3), np.float32), np.arange(2)], [np.zeros((1, 3), np.float32)]]
    for unfinished in ([], [([1], states)]):
        got = unpack_inference(pack_inference(Inference([[verdict], []], unfinished)))
        assert got.verdicts == [[verdict], []]
        np.testing.assert_equal(got.unfinished, unfinished)
