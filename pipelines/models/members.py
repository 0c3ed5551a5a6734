"""A bundle that lies within another's folder and scores for it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lexstream.pipelines.models.base import Arrays, BorderedPreparer, Features, Prediction, Scores
from lexstream.pipelines.models.bundle import Bundle, read_manifest
from lexstream.pipelines.models.calibration import Calibrator


class Member:
    """Its arrays travel among the outer model's own, with its folder's name before theirs."""

    def __init__(self, folder: Path) -> None:
        manifest = read_manifest(folder)  # the outer bundle's checksums cover its files
        self.name, self.bundle = folder.name, Bundle(folder, manifest)
        self._calibrator = Calibrator(manifest.taxonomy, manifest.calibration, manifest.calibration_shifts)

    def prepare(self, text: str, language: str, borders: Sequence[int]) -> Arrays:
        """Nothing, for a language that the model does not read."""
        if language not in self.bundle.manifest.languages:
            return {}
        if borders and isinstance(preparer := self.bundle.preparer, BorderedPreparer):
            own = preparer.prepare_within(text, language, borders)
        else:
            own = self.bundle.preparer.prepare(text, language)
        added = {
            "spans": own.passages,
            "context": self._calibrator.context(len(text), language),
            "coverage": np.array([own.coverage]),
        }
        return {f"{self.name}/{key}": array for key, array in (own.arrays | added).items()}

    def features(self, arrays: Arrays) -> Features | None:
        prefix = f"{self.name}/"
        own = {key.removeprefix(prefix): array for key, array in arrays.items() if key.startswith(prefix)}
        return Features(own, own["spans"], float(own["coverage"][0])) if own else None

    def predict(self, texts: Sequence[Features]) -> tuple[list[Prediction], Scores]:
        """With the calibrated scores."""
        predictions = self.bundle.predictor.predict(texts)
        raw = np.array([prediction.scores for prediction in predictions], np.float32)
        return predictions, self._calibrator.probabilities(raw, [text.arrays["context"] for text in texts])
