"""The `greek-legal-code` preset: its corpus, and its figures beside those of Kallinikos (2022)."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, harmonic_mean
from typing import Any

from huggingface_hub import hf_hub_download
from huggingface_hub.errors import HfHubHTTPError

from lexstream.pipelines.corpora.greek_legal_code import LEVELS
from lexstream.pipelines.errors import CorpusError
from lexstream.pipelines.metrics.labels import GROUPS, by_frequency, hierarchical_f1
from lexstream.pipelines.metrics.ranking import r_precision
from lexstream.pipelines.models.base import Table, Trained
from lexstream.pipelines.models.encoder.recipe import EncoderRecipe
from lexstream.schemas.corpus import CorpusRow, LabelPath

DATASET = "AI-team-UoA/greek_legal_code"
FILES = [f"{split}-00000-of-00001.parquet" for split in ("train", "validation", "test")]
THESIS = {
    "Thesis, R-precision (Table 9)": (88.7, 87.4, 86.7),
    "Thesis, recall": (87.6, 86.2, 83.1),
    "Thesis, F1": (88.1, 86.8, 84.9),
}

Line = tuple[str, Sequence[float | str]]


def fetch_corpus() -> list[Path]:
    """The last level's files. The reader finds the other levels' beside them."""
    try:
        fetched = [
            Path(hf_hub_download(DATASET, f"{level}/{name}", repo_type="dataset"))
            for level in LEVELS
            for name in FILES
        ]
    except (OSError, HfHubHTTPError) as error:
        raise CorpusError(
            f"Cannot download {DATASET} from huggingface.co ({type(error).__name__}). Name a copy of it, "
            "or of Zenodo record 5528002, with --corpus."
        ) from error
    return fetched[-len(FILES) :]


def report(bundle: Trained[EncoderRecipe], rows: list[CorpusRow]) -> list[str | Table]:
    test = [row for row in rows if row.split == "test" and row.labels]
    taxonomy = bundle.manifest.taxonomy
    if not test or any(len(row.labels[0]) != len(LEVELS) for row in test):
        return []
    scores = bundle.rank(test)
    best = [
        [taxonomy.nodes[at.start + n].path for n in scores[:, at].argmax(axis=1)] for at in taxonomy.levels
    ]
    groups = by_frequency(taxonomy, scores, test, (row for row in rows if row.split == "train"))
    found = {(group.group, group.level): group.r_precision for group in groups}
    lines: list[Line] = [
        (f"{len(test):,} test documents", LEVELS),
        *_by_name(best, test),
        *THESIS.items(),
        ("R-precision by whole path", r_precision(taxonomy, scores, test)),
        *((f"  {group} labels", [found.get((group, level), "-") for level in (1, 2, 3)]) for group in GROUPS),
        ("Hierarchical F1", [hierarchical_f1([[path] for path in best[-1]], test).f1]),
        _over_seeds(bundle),
    ]
    return [f"{title:<32}" + "".join(map(_cell, cells)) for title, cells in lines]


def _by_name(best: list[list[LabelPath]], test: list[CorpusRow]) -> list[Line]:
    """Published figures use the flat ids, which stand for names whatever their parents."""
    precision, recall = [], []
    for level, paths in enumerate(best):
        hits = defaultdict(list)
        for path, row in zip(paths, test, strict=True):
            hits[row.labels[0][level]].append(100.0 * (path[-1] == row.labels[0][level]))
        precision.append(sum(map(sum, hits.values())) / len(test))
        recall.append(fmean(map(fmean, hits.values())))
    f1 = [float(harmonic_mean(pair)) for pair in zip(precision, recall, strict=True)]
    return [("R-precision", precision), ("Recall, mean over labels", recall), ("F1 of the two", f1)]


def _over_seeds(bundle: Trained[EncoderRecipe]) -> Line:
    networks: Any = bundle.manifest.metrics["towers"]
    pairs = (zip(each["validation_mean"], each["validation_deviation"], strict=True) for each in networks)
    cells = [mean if gap is None else f"{mean:.1f} ± {gap:.1f}" for pair in pairs for mean, gap in pair]
    return f"Validation, {'one seed' if None in networks[0]['validation_deviation'] else 'over seeds'}", cells


def _cell(value: float | str) -> str:
    return f"{value:>13}" if isinstance(value, str) else f"{value:>13.1f}"
