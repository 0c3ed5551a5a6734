"""Writes the dashboards that the chart and the Compose stack provision: `python -m deploy.grafana.build`."""

from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from deploy.grafana.quality import quality
from deploy.grafana.throughput import throughput

FOLDER = Path(__file__).parents[2] / "helm" / "files" / "dashboards"


def dashboards() -> dict[Path, str]:
    encoder = JSONEncoder(sort_keys=True, indent=1)
    boards = [throughput().build(), quality().build()]
    return {FOLDER / f"{board.uid}.json": encoder.encode(board) + "\n" for board in boards}


if __name__ == "__main__":
    for path, text in dashboards().items():
        path.write_text(text, encoding="utf-8")
