"""The dashboard of throughput and health."""

from grafana_foundation_sdk.builders.dashboard import Dashboard

from deploy.grafana.panels import figure, graph, laid_out, new_dashboard, quantile, rate, stacked

HEADLINE = [
    figure(
        "Documents a second",
        "Finished, whatever their result.",
        "short",
        {"rate": rate('lexstream_stage_documents_total{outcome="done"}')},
    ),
    figure(
        "Results",
        "Since the ledger was built. Each counts once, whatever restarted.",
        "locale",
        {"results": "sum(lexstream_results_total)"},
    ),
    figure("Backlog", "Unfinished documents.", "locale", {"backlog": "sum(lexstream_backlog_documents)"}),
    figure(
        "Oldest unfinished",
        "Since it was recorded.",
        "s",
        {"oldest": "max(lexstream_backlog_age_seconds)"},
        red_from=3600,
    ),
    figure(
        "Set aside",
        "`lexstream dead-letters list` and `lexstream doctor` say why.",
        "locale",
        {
            "dead letters": "max(lexstream_dead_letters)",
            "stuck": "max(lexstream_stuck_documents)",
            "bad records": "max(lexstream_damaged_records + lexstream_unreadable_records)",
        },
    ),
    figure(
        "Withdrawals on hold",
        "Too many documents vanished at once. See `lexstream confirm-withdrawals`.",
        "locale",
        {"held": "max(lexstream_held_withdrawals)"},
        red_from=1,
    ),
]

FLOW = [
    stacked(
        "Documents recorded",
        "A second, by source and lane.",
        "short",
        {"{{source}}, {{lane}}": rate("lexstream_recorded_total", "source, lane")},
    ),
    graph(
        "Documents through each stage",
        "A second. A document that is tried again counts again.",
        "short",
        {
            "{{stage}}": rate(
                'lexstream_stage_documents_total{outcome=~"passed|done|needs_ocr|large"}', "stage"
            )
        },
    ),
    stacked(
        "Results by type",
        "A second, by type, model and language.",
        "short",
        {"{{type}} {{model}} {{language}}": rate("lexstream_results_total", "type, model, language")},
    ),
    graph(
        "End-to-end latency",
        "From recording a document to publishing its result.",
        "s",
        {
            "{{lane}}, median": quantile(0.5, "lexstream_latency_seconds_bucket", "lane"),
            "{{lane}}, 95%": quantile(0.95, "lexstream_latency_seconds_bucket", "lane"),
        },
    ),
    graph(
        "Stage latency",
        "The time within which a stage finishes 95% of its chunks.",
        "s",
        {"{{stage}}": quantile(0.95, "lexstream_stage_seconds_bucket", "stage")},
    ),
    stacked(
        "Busy processes",
        "How many processes each stage keeps busy on average.",
        "short",
        {"{{stage}}": rate("lexstream_stage_seconds_sum", "stage")},
    ),
]

WAITING = [
    stacked(
        "Backlog by stage",
        "Documents waiting for a stage or in it.",
        "short",
        {"{{stage}}": "max by (stage) (lexstream_backlog_documents)"},
    ),
    stacked(
        "Chunks by role",
        "What KEDA scales on. Chunks gather before the role that needs more workers.",
        "short",
        {"{{role}}": "max by (role) (lexstream_backlog_chunks)"},
    ),
    graph(
        "Age of the backlog",
        "Of the oldest unfinished document.",
        "s",
        {"oldest": "max(lexstream_backlog_age_seconds)"},
    ),
    graph(
        "Subscriber backlog",
        "Results that are not yet acknowledged.",
        "short",
        {"{{subscription}}": "max by (subscription) (lexstream_subscription_backlog)"},
    ),
    graph(
        "Oldest unread result",
        "Of the ten subscriptions that have waited longest. It rises steadily where nobody reads.",
        "s",
        {"{{subscription}}": "topk(10, max by (subscription) (lexstream_subscription_age_seconds))"},
    ),
    graph(
        "Share of the cap",
        "Of the ten fullest subscriptions. Delivery pauses at 100%.",
        "percentunit",
        {
            "{{subscription}}": "topk(10, max by (subscription) "
            "(lexstream_subscription_backlog / lexstream_subscription_cap))"
        },
    ),
    graph(
        "Results set aside",
        "What webhooks' endpoints have refused. `lexstream refused` shows why. Empty without a webhook.",
        "short",
        {"{{subscription}}": "topk(10, max by (subscription) (lexstream_subscription_set_aside))"},
    ),
    graph(
        "Subscribers catching up",
        "1 while results that did not fit under the cap wait in the store.",
        "short",
        {"{{subscription}}": "max by (subscription) (lexstream_subscription_behind)"},
    ),
    graph(
        "EUR-Lex feed lag",
        "How far back the feed is unread. Empty unless EUR-Lex is followed.",
        "s",
        {"lag": "max(lexstream_feed_lag_seconds)"},
    ),
]

INFERENCE = [
    graph(
        "Documents scored",
        "A second, by model.",
        "short",
        {"{{model}}": rate("lexstream_inferred_documents_total", "model")},
    ),
    graph(
        "Documents each network saw",
        "A second, by model and family. In a cascade, a later member sees only what the first one doubts.",
        "short",
        {"{{model}}: {{family}}": rate("lexstream_family_documents_total", "model, family")},
    ),
    graph(
        "Tokens a second",
        "Word pieces for an encoder, words for a BiLSTM and terms for a linear model.",
        "short",
        {"{{model}}": rate("lexstream_inferred_tokens_total", "model")},
    ),
    graph(
        "Batch size",
        "The mean number of documents handed to a model at once.",
        "short",
        {
            "{{model}}": f"{rate('lexstream_batch_documents_sum', 'model')}"
            f" / {rate('lexstream_batch_documents_count', 'model')}"
        },
    ),
    graph(
        "GPU use",
        "The share of time in which a kernel ran.",
        "percentunit",
        {"{{instance}}": "lexstream_gpu_utilisation_ratio"},
    ),
    graph(
        "GPU memory",
        "What torch has reserved, and what the card has.",
        "bytes",
        {"{{instance}}": "lexstream_gpu_memory_bytes", "{{instance}}, card": "lexstream_gpu_capacity_bytes"},
    ),
]

HEALTH = [
    stacked(
        "Processes",
        "By role and release.",
        "short",
        {"{{role}} {{version}}": "count by (role, version) (lexstream_info)"},
    ),
    graph(
        "Unhealthy loops and readings",
        "A loop that fails or is stuck, or something that beat cannot read.",
        "short",
        {
            "{{loop}}": "sum by (loop) (1 - lexstream_loop_healthy)",
            "reading of {{reading}}": "sum by (reading) (1 - lexstream_reading_up)",
        },
    ),
    graph(
        "Setbacks",
        "Documents a second that met an outage (deferred) or an error (crashed), and will go again.",
        "short",
        {"{{outcome}}": rate('lexstream_stage_documents_total{outcome=~"deferred|crashed"}', "outcome")},
    ),
    graph(
        "Chunks swept",
        "A second. A lease expires when a worker dies. A chunk is resent when the broker lost its message.",
        "short",
        {"{{reason}}": rate("lexstream_swept_chunks_total", "reason")},
    ).span(12),
    graph(
        "Redis memory",
        "A limit of 0 is none.",
        "bytes",
        {"used": "max(lexstream_redis_memory_bytes)", "limit": "max(lexstream_redis_limit_bytes)"},
    ).span(12),
]


def throughput() -> Dashboard:
    board = new_dashboard("lexstream: throughput and health", "lexstream-throughput").time("now-3h", "now")
    rows = {"Now": HEADLINE, "Flow": FLOW, "Waiting": WAITING, "Inference": INFERENCE, "Health": HEALTH}
    return laid_out(board, rows)
