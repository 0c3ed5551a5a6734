# The alert rules of both the chart and the Compose stack. The chart swaps the job's name for its release's.
# Each alert has a test under deploy/prometheus and a section in docs/troubleshooting.md.
groups:
  - name: lexstream-processes
    rules:
      - alert: LexstreamRoleDown
        expr: >-
          absent(lexstream_info{job="lexstream", role="beat"})
          or absent(lexstream_info{job="lexstream", role="producer"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No {{ $labels.role }} is running.
          runbook_url: docs/troubleshooting.md#lexstreamroledown
      - alert: LexstreamWorkerMissing
        expr: >-
          max by (job, role) (lexstream_backlog_chunks{job="lexstream"}) > 0
          unless on (job, role) lexstream_info{job="lexstream"}
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: Work waits for the {{ $labels.role }} role, and no such worker is running.
          runbook_url: docs/troubleshooting.md#lexstreamworkermissing
      - alert: LexstreamLoopUnhealthy
        expr: lexstream_loop_healthy{job="lexstream"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.loop }} keeps failing or is stuck.
          runbook_url: docs/troubleshooting.md#lexstreamloopunhealthy
      - alert: LexstreamWorkersCrashing
        expr: >-
          sum by (job) (increase(lexstream_swept_chunks_total{job="lexstream", reason="lease_expired"}[15m])) > 2
          or sum by (job) (increase(lexstream_stage_documents_total{job="lexstream", outcome="crashed"}[15m])) > 2
        labels: {severity: warning}
        annotations:
          summary: Workers are dying or failing on documents.
          runbook_url: docs/troubleshooting.md#lexstreamworkerscrashing
      - alert: LexstreamGpuUnusable
        expr: lexstream_gpu_unusable{job="lexstream"} == 1 or increase(lexstream_gpu_faults_total{job="lexstream"}[10m]) > 2
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: An inference worker's GPU is missing or failing.
          runbook_url: docs/troubleshooting.md#lexstreamgpuunusable
      - alert: LexstreamGpuMemoryFull
        expr: lexstream_gpu_memory_bytes{job="lexstream"} / lexstream_gpu_capacity_bytes{job="lexstream"} > 0.95
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: An inference worker holds over 95% of its GPU's memory.
          runbook_url: docs/troubleshooting.md#lexstreamgpumemoryfull

  - name: lexstream-services
    rules:
      - alert: LexstreamLedgerUnreachable
        expr: lexstream_reading_up{job="lexstream", reading="ledger"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Beat cannot read the ledger in Redis.
          runbook_url: docs/troubleshooting.md#lexstreamledgerunreachable
      - alert: LexstreamReadingFailed
        expr: >-
          lexstream_reading_up{job="lexstream"} == 0
          unless on (job) lexstream_reading_up{job="lexstream", reading="ledger"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Beat cannot read the {{ $labels.reading }}.
          runbook_url: docs/troubleshooting.md#lexstreamreadingfailed
      - alert: LexstreamRedisFilling
        expr: >-
          lexstream_redis_memory_bytes{job="lexstream"}
          / (lexstream_redis_limit_bytes{job="lexstream"} > 0) > 0.85
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Redis uses over 85% of its memory limit.
          runbook_url: docs/troubleshooting.md#lexstreamredisfilling

  - name: lexstream-documents
    rules:
      - alert: LexstreamStalled
        expr: >-
          sum by (job) (lexstream_backlog_documents{job="lexstream"}) > 0
          unless sum by (job) (rate(lexstream_stage_documents_total{job="lexstream", outcome="done"}[10m])) > 0
          unless on (job) lexstream_intake_paused{job="lexstream"} == 1
        for: 20m
        labels: {severity: critical}
        annotations:
          summary: Documents are waiting and none is finishing.
          runbook_url: docs/troubleshooting.md#lexstreamstalled
      - alert: LexstreamBacklogOld
        expr: >-
          lexstream_backlog_age_seconds{job="lexstream"} > 3600
          unless on (job) lexstream_intake_paused{job="lexstream"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A document has been unfinished for over an hour.
          runbook_url: docs/troubleshooting.md#lexstreambacklogold
      - alert: LexstreamResultsSlow
        expr: >-
          histogram_quantile(0.95,
            sum by (job, le) (rate(lexstream_latency_seconds_bucket{job="lexstream", lane="live"}[10m]))) > 300
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of new documents take more than five minutes.
          runbook_url: docs/troubleshooting.md#lexstreamresultsslow
      - alert: LexstreamManyRejected
        expr: >-
          (sum by (job) (increase(lexstream_results_total{job="lexstream", type="rejected"}[1h])) > 20)
          / sum by (job) (increase(lexstream_results_total{job="lexstream"}[1h])) > 0.2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over a fifth of the last hour's results are rejections.
          runbook_url: docs/troubleshooting.md#lexstreammanyrejected
      - alert: LexstreamNewDeadLetters
        expr: >-
          max by (job) (lexstream_dead_letters{job="lexstream"})
          > min by (job) (min_over_time(lexstream_dead_letters{job="lexstream"}[1h]))
        labels: {severity: info}
        annotations:
          summary: There are new dead letters.
          runbook_url: docs/troubleshooting.md#lexstreamnewdeadletters
      - alert: LexstreamDocumentsStuck
        expr: lexstream_stuck_documents{job="lexstream"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} documents are refused by the store or keep being deferred."
          runbook_url: docs/troubleshooting.md#lexstreamdocumentsstuck
      - alert: LexstreamRecordsDamaged
        expr: lexstream_damaged_records{job="lexstream"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} records or bundles in the store were found damaged."
          runbook_url: docs/troubleshooting.md#lexstreamrecordsdamaged
      - alert: LexstreamRecordsUnreadable
        expr: lexstream_unreadable_records{job="lexstream"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} records in the store cannot be read, and are skipped."
          runbook_url: docs/troubleshooting.md#lexstreamrecordsunreadable
      - alert: LexstreamWithdrawalsHeld
        expr: lexstream_held_withdrawals{job="lexstream"} > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} documents vanished at once, and their withdrawal is on hold."
          runbook_url: docs/troubleshooting.md#lexstreamwithdrawalsheld
      - alert: LexstreamSubscriberBehind
        expr: >-
          lexstream_subscription_backlog{job="lexstream"} / lexstream_subscription_cap{job="lexstream"} > 0.8
          or lexstream_subscription_behind{job="lexstream"} == 1
          unless on (job, subscription) lexstream_subscription_paused{job="lexstream"} == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The subscriber of {{ $labels.subscription }} is not keeping up.
          runbook_url: docs/troubleshooting.md#lexstreamsubscriberbehind
      - alert: LexstreamSubscriptionUnread
        expr: >-
          max by (job, subscription) (
            lexstream_subscription_age_seconds{job="lexstream"} > 26 * 3600
            or lexstream_subscription_backlog{job="lexstream"} / lexstream_subscription_cap{job="lexstream"} > 0.25
            and lexstream_subscription_age_seconds{job="lexstream"} > 3600
          )
          unless on (job, subscription) lexstream_subscription_paused{job="lexstream"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Results have long been waiting for {{ $labels.subscription }}.
          runbook_url: docs/troubleshooting.md#lexstreamsubscriptionunread
      - alert: LexstreamResultsSetAside
        expr: lexstream_subscription_set_aside{job="lexstream"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The webhook {{ $labels.subscription }} has set results aside.
          runbook_url: docs/troubleshooting.md#lexstreamresultssetaside
      - alert: LexstreamLeftPaused
        expr: >-
          lexstream_intake_paused{job="lexstream"} == 1 or lexstream_subscription_paused{job="lexstream"} == 1
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: '{{ or $labels.subscription "The intake" }} has been paused for six hours.'
          runbook_url: docs/troubleshooting.md#lexstreamleftpaused
      - alert: LexstreamFeedLagging
        expr: lexstream_feed_lag_seconds{job="lexstream"} > 6 * 3600
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The EUR-Lex feed is over six hours behind.
          runbook_url: docs/troubleshooting.md#lexstreamfeedlagging
      - alert: LexstreamFeedIncomplete
        expr: lexstream_feed_gap_seconds{job="lexstream"} > 0
        for: 3h
        labels: {severity: warning}
        annotations:
          summary: The EUR-Lex feed has had a gap for three hours.
          runbook_url: docs/troubleshooting.md#lexstreamfeedincomplete
      - alert: LexstreamFetchesFailing
        expr: lexstream_eurlex_fetches{job="lexstream", state=~"failing|set_aside"} > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} acts cannot be fetched from EUR-Lex."
          runbook_url: docs/troubleshooting.md#lexstreamfetchesfailing

  - name: lexstream-models
    interval: 5m
    rules:
      - alert: LexstreamModelRefused
        expr: lexstream_model_refused{job="lexstream"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The promoted version of {{ $labels.model }} does not open.
          runbook_url: docs/troubleshooting.md#lexstreammodelrefused
      - alert: LexstreamRetrainingFailed
        expr: lexstream_retraining_outcome{job="lexstream", outcome="failed"} == 1
        labels: {severity: warning}
        annotations:
          summary: The last retraining of {{ $labels.model }} failed.
          runbook_url: docs/troubleshooting.md#lexstreamretrainingfailed
      - alert: LexstreamCandidateRefused
        expr: lexstream_retraining_outcome{job="lexstream", outcome="refused"} == 1
        labels: {severity: info}
        annotations:
          summary: The last candidate for {{ $labels.model }} did not pass the gate.
          runbook_url: docs/troubleshooting.md#lexstreamcandidaterefused

      # Drift compares the last day with the week before it, if both had 200 classifications.
      - record: model:lexstream_review_share:1d
        expr: >-
          sum by (job, model) (increase(lexstream_needs_review_total{job="lexstream"}[1d]))
          / (sum by (job, model) (increase(lexstream_confidence_count{job="lexstream"}[1d])) >= 200)
      - record: model:lexstream_review_share:week_before
        expr: >-
          sum by (job, model) (increase(lexstream_needs_review_total{job="lexstream"}[7d] offset 1d))
          / (sum by (job, model) (increase(lexstream_confidence_count{job="lexstream"}[7d] offset 1d)) >= 200)
      - record: label:lexstream_label_share:1d
        expr: >-
          sum by (job, model, label) (increase(lexstream_top_labels_total{job="lexstream"}[1d]))
          / on (job, model) group_left ()
          (sum by (job, model) (increase(lexstream_top_labels_total{job="lexstream"}[1d])) >= 200)
      - record: label:lexstream_label_share:week_before
        expr: >-
          sum by (job, model, label) (increase(lexstream_top_labels_total{job="lexstream"}[7d] offset 1d))
          / on (job, model) group_left ()
          (sum by (job, model) (increase(lexstream_top_labels_total{job="lexstream"}[7d] offset 1d)) >= 200)
      - alert: LexstreamReviewShareRose
        expr: >-
          model:lexstream_review_share:1d{job="lexstream"}
          - model:lexstream_review_share:week_before{job="lexstream"} > 0.15
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} flags far more documents for review than in the week before."
          runbook_url: docs/troubleshooting.md#lexstreamreviewsharerose
      - alert: LexstreamLabelMixShifted
        # The share of documents that would have to change label to restore the earlier mix.
        expr: >-
          sum by (job, model) (
            clamp_min(
              label:lexstream_label_share:1d{job="lexstream"}
              - label:lexstream_label_share:week_before{job="lexstream"}, 0)
            or label:lexstream_label_share:1d{job="lexstream"}) > 0.3
          and on (job, model) label:lexstream_label_share:week_before{job="lexstream"}
        for: 1h
        labels: {severity: info}
        annotations:
          summary: The top-level labels of {{ $labels.model }} differ from those of the week before.
          runbook_url: docs/troubleshooting.md#lexstreamlabelmixshifted
