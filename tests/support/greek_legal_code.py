"""The sample of the Greek Legal Code, laid out as on Hugging Face."""

import json

import pyarrow as pa
import pyarrow.parquet

from tests.support.environment import shared


def write_parquet_sample(root):
    names = json.loads(shared("data/taxonomies/glc_labels_hf_order.json").read_bytes())
    for split, stem in {"train": "train", "validation": "dev", "test": "test"}.items():
        rows = list(map(json.loads, shared(f"data/glc-sample/{stem}.jsonl").read_bytes().splitlines()))
        for level in ("volume", "chapter", "subject"):
            columns = {
                "text": [row["text"] for row in rows],
                "label": [names[level].index(row[level]) for row in rows],
            }
            info = {"info": {"features": {"label": {"names": names[level]}}}}
            (root / level).mkdir(parents=True, exist_ok=True)
            table = pa.table(columns, metadata={"huggingface": json.dumps(info)})
            pyarrow.parquet.write_table(table, root / level / f"{split}-00000-of-00001.parquet")
    return root
