import pickle

import pytest

from lexstream.pipelines.errors import DamagedBundleError, LexstreamError, RejectedError


@pytest.mark.parametrize(
    "error",
    [LexstreamError("No."), RejectedError("empty", "No words."), DamagedBundleError("a", "cut short")],
)
def test_an_error_passes_between_processes_whole(error):
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))
