import numpy as np

from pipelines.classification.engine import InferenceJob
from pipelines.models.base import Features
from workers.stages.blobs import pack_jobs, unpack_jobs


def test_arrays_of_any_type_and_layout_arrive_unchanged():
    arrays = {
        "odd": np.array([10, 2, 3], np.uint8),
        "strided": np.arange(12, dtype=np.float64).reshape(3, 4).T,
        "scalar": np.array(1.5, np.float16),
    }
    sent = Features(arrays, np.empty((0, 2), np.int32), 0.5)
    (job,) = unpack_jobs(pack_jobs([InferenceJob("νόμοι\n", "1", [sent, sent])]))
    assert (job.reference, job.version, len(job.features)) == ("νόμοι\n", "1", 2)
    got = job.features[1]
    assert (got.passages.shape, got.coverage) == ((0, 2), 0.5)
    for name, array in arrays.items():
        np.testing.assert_array_equal(got.arrays[name], array, strict=True)
        assert got.arrays[name].flags.aligned
