"""The neural families, trained by `lexstream train` and served through the queue."""

import psutil
import pytest

from lexstream.pipelines.models import gpu
from tests.end_to_end.test_up import eu_files
from tests.support.acts import AIR, VAT


def has_torch(process):
    return any("libtorch" in mapped.path for mapped in process.memory_maps())


@pytest.mark.parametrize("family", ["bilstm", "encoder"])
def test_a_trained_bundle_is_served(family, request, new_system, redis, minio):
    system = new_system(redis=redis, minio=minio, routes=[{"models": [family]}], work={"lease_seconds": 20})
    system.run("models", "add", request.getfixturevalue(f"{family}_bundle"))
    roles = system.start_roles()
    laws = {system.put(path.name, path.read_bytes()): path for path in eu_files()[::3]}
    for result in system.results(len(laws), seconds=240):
        is_english = laws[result["document"]["id"]].stem.endswith("en")
        assert result["model"]["name"] == family
        assert result["type"] == ("classified" if is_english else "rejected")
        assert bool(result["labels"]) if is_english else result["error"]["code"] == "unsupported_language"

    causes = []
    for content in (AIR, VAT, AIR):
        system.put("a.txt", content)
        causes.append(system.result()["cause"])
    system.put("a.txt", AIR)
    system.settle()
    system.delete("a.txt")
    assert (causes, system.result()["type"]) == (["new", "changed", "changed"], "withdrawn")

    # apecloud/ApeRAG#331: CUDA cannot start in the child of a process that has touched it.
    infer, prepare = psutil.Process(roles["infer"].pid), psutil.Process(roles["prepare"].pid)
    assert not any(map(has_torch, [infer, prepare, *prepare.children()]))
    assert any(map(has_torch, infer.children())) == gpu.may_be_used()  # else ONNX Runtime serves
