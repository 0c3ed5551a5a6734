"""With no routes in the settings, real laws reach a subscriber from the model for their jurisdiction."""

import json

from tests.support.environment import shared

LAWS = {
    "eu/pre2004-html_32001L0029_en.html": ("eu-directory", "EU", "bilstm", "17"),
    "greek/fek_A59_2015_law4330.pdf": ("greek-topics", "GR", "encoder", "27"),
}


def test_an_eu_act_and_a_greek_law_in_a_bucket_each_get_their_own_model(new_system, minio, redis):
    system = new_system(minio=minio, redis=redis)
    expected = {system.put(key, shared(f"data/files/{key}").read_bytes()): own for key, own in LAWS.items()}
    system.start_roles()

    system.results(len(LAWS))
    system.settle()
    system.poll()

    assert len(system.received) == len(LAWS)
    for result in system.received:
        document = result["document"]
        model, jurisdiction, network, top_label = expected[document["id"]]
        assert (result["model"]["name"], document["jurisdiction"]) == (model, jurisdiction)
        assert top_label in [label["path_ids"][0] for label in result["labels"]]
        assert network in json.loads(system.run("models", "show", model, "--json").stdout)["families"]
        assert "other_jurisdiction" not in [warning["code"] for warning in result["warnings"]]
