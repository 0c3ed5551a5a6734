import json

from lexstream.schemas.results import Result
from tests.support.environment import ROOT


def test_the_committed_json_schema_is_current():
    """To renew it: `make schema`."""
    assert json.loads((ROOT / "schemas" / "result.schema.json").read_text()) == Result.model_json_schema()
