"""Fits one SVM per label."""

import json

import numpy as np
from safetensors.numpy import save_file
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

from pipelines.models.base import TrainingJob, TrainingSummary
from pipelines.models.linear.recipe import LinearRecipe
from pipelines.models.linear.serving import words


def train(job: TrainingJob[LinearRecipe]) -> TrainingSummary:
    vectoriser = TfidfVectorizer(analyzer=words, sublinear_tf=True, max_features=job.recipe.max_terms)
    matrix = vectoriser.fit_transform(row.full_text for row in job.train)
    truth = np.zeros((len(job.train), len(job.taxonomy.nodes)), bool)
    for number, row in enumerate(job.train):
        truth[number, job.taxonomy.implied(row.labels)] = True
    weights = np.zeros((matrix.shape[1], truth.shape[1]), np.float32)
    bias = np.ones(truth.shape[1], np.float32)
    for node in np.flatnonzero(~truth.all(axis=0)):
        svm = LinearSVC(C=job.recipe.c[0], dual=True, tol=0.1, random_state=job.recipe.seed)
        svm.fit(matrix, truth[:, node])
        weights[:, node], bias[node] = svm.coef_[0], svm.intercept_[0]
    scales = np.maximum(np.abs(weights).max(axis=1), 1e-9) / 127
    tensors = {"weights": np.round(weights / scales[:, None]).astype(np.int8), "scales": scales, "bias": bias}
    save_file(tensors, job.folder / "weights.safetensors")
    idf = dict(zip(vectoriser.get_feature_names_out(), vectoriser.idf_.round(3).tolist(), strict=True))
    (job.folder / "vocabulary.json").write_text(json.dumps(idf), encoding="utf-8")
    return TrainingSummary()
