"""The dashboard of models and quality."""

from grafana_foundation_sdk.builders.dashboard import Dashboard

from deploy.grafana.panels import (
    bars,
    choice,
    figure,
    graph,
    laid_out,
    names,
    new_dashboard,
    quantile,
    rate,
    stacked,
)

CLASSIFIED = rate("lexstream_confidence_count", "model")

SERVING = [
    names(
        "Versions",
        "What each routed model serves now.",
        {"{{model}} {{version}} ({{family}})": "max by (model, version, family) (lexstream_model_info)"},
    ),
    figure(
        "Age",
        "Since the serving version was trained.",
        "s",
        {"{{model}}": "time() - max by (model) (lexstream_model_timestamp_seconds)"},
    ),
    figure(
        "Promotion refused",
        "1 if the promoted version does not open, so that an older one serves.",
        "short",
        {"{{model}}": "max by (model) (lexstream_model_refused)"},
        red_from=1,
    ),
    names(
        "Last retraining",
        "Promoted, held for a person to promote, refused by the gate, skipped with nothing new, or failed.",
        {"{{model}}: {{outcome}}": "max by (model, outcome) (lexstream_retraining_outcome) == 1"},
    ).span(4),
    figure(
        "Since retraining",
        "Since the last run ended, whatever its outcome.",
        "s",
        {"{{model}}": "time() - max by (model) (lexstream_retraining_timestamp_seconds)"},
    ),
]

QUALITY = [
    graph(
        "R-precision by level",
        "On the serving version's own validation rows. It changes only with the version.",
        "percentunit",
        {"{{model}}, level {{level}}": "max by (model, level) (lexstream_model_r_precision_ratio)"},
    ),
    graph(
        "Calibration error",
        "How far scores lie from observed accuracy, on validation rows.",
        "percentunit",
        {"{{model}}": "max by (model) (lexstream_model_calibration_error_ratio)"},
    ),
    stacked(
        "Classifications by cause",
        "A second. A backfill or a reclassification also moves the drift panels.",
        "short",
        {"{{model}}, {{cause}}": rate('lexstream_results_total{type="classified"}', "model, cause")},
    ),
]


def _agreement(by: str) -> str:
    """A group in which nobody agreed has no such series, and is given a 0."""
    decided = f"sum by ({by}) (max by (model, version, week, outcome) (lexstream_editor_decisions{{}}))"
    every, agreed = decided.format(""), decided.format('{outcome="agreed"}')
    return f"({agreed} or 0 * {every}) / {every}"


EDITORS = [
    bars(
        "Agreement by week",
        "The share of decisions in which an editor signed the very labels that the model gave.",
        {"{{model}}, {{week}}": _agreement("model, week")},
    ),
    bars(
        "Agreement by version",
        "Over the last 13 weeks. Editors mostly see doubtful documents, so this understates accuracy.",
        {"{{model}} {{version}}": _agreement("model, version")},
    ),
]

DRIFT = [
    graph(
        "Confidence",
        "The score of each document's best top-level label.",
        "percentunit",
        {
            "{{model}}, mean": f"{rate('lexstream_confidence_sum', 'model')} / {CLASSIFIED}",
            "{{model}}, lowest tenth": quantile(0.1, "lexstream_confidence_bucket", "model"),
        },
    ),
    graph(
        "Review share",
        "Classifications with `needs_review`.",
        "percentunit",
        {"{{model}}": f"{rate('lexstream_needs_review_total', 'model')} / {CLASSIFIED}"},
    ),
    stacked(
        "Languages",
        "Classifications a second.",
        "short",
        {"{{model}}, {{language}}": rate('lexstream_results_total{type="classified"}', "model, language")},
    ),
    stacked(
        "Top-level label mix",
        "Each label's share of the documents, as their best top-level label.",
        "percentunit",
        {
            "{{label}}": rate('lexstream_top_labels_total{model="$model"}', "label")
            + " / on () group_left () "
            + rate('lexstream_top_labels_total{model="$model"}')
        },
    )
    .span(24)
    .height(10),
]

SHADOWED = "sum by (model, shadow) (increase(lexstream_shadow_documents_total{}[$__range]))"

SHADOW = [
    figure(
        "Labelled otherwise in shadow",
        "The share of the period's live documents. `lexstream models diff A B --shadow` says which.",
        "percentunit",
        {
            "{{shadow}}, against {{model}}": SHADOWED.format('{outcome="changed"}')
            + " / "
            + SHADOWED.format("")
        },
    ),
    stacked(
        "Scored in shadow",
        "Documents a second, by whether the shadow gives the published labels.",
        "short",
        {"{{shadow}}: {{outcome}}": rate("lexstream_shadow_documents_total", "shadow, outcome")},
    ),
    graph(
        "Waiting for a shadow",
        "Past 10,000, the oldest are left out of the comparison. No result waits for them.",
        "short",
        {"documents": "max(lexstream_shadow_backlog)"},
    ),
]


def quality() -> Dashboard:
    board = new_dashboard("lexstream: models and quality", "lexstream-quality").time("now-7d", "now")
    board.with_variable(choice("model", "Model of the label mix", 'lexstream_model_info{job="$job"}'))
    # Laws come a few an hour, too seldom for a share over a minute to mean anything.
    drift = [panel.interval("1h") for panel in DRIFT]
    return laid_out(
        board, {"Serving": SERVING, "Quality": QUALITY, "Editors": EDITORS, "Drift": drift, "Shadow": SHADOW}
    )
