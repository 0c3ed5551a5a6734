# Tests of the alerts that are decided within minutes: promtool test rules deploy/prometheus/*.test.yaml
rule_files: [../../helm/files/alerts.yaml]
evaluation_interval: 2m

tests:
  - name: beat stops while the producer runs
    interval: 1m
    input_series:
      - series: lexstream_info{job="lexstream", role="beat"}
        values: 1x10 stale
      - series: lexstream_info{job="lexstream", role="producer"}
        values: 1x30
    alert_rule_test:
      - {alertname: LexstreamRoleDown, eval_time: 14m, exp_alerts: []}
      - alertname: LexstreamRoleDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: lexstream, role: beat, severity: critical}
            exp_annotations:
              summary: No beat is running.
              runbook_url: docs/troubleshooting.md#lexstreamroledown

  - name: a role may be scaled to zero only while it has no work
    interval: 1m
    input_series:
      - series: lexstream_backlog_chunks{job="lexstream", role="infer"}
        values: 3x30
      - series: lexstream_backlog_chunks{job="lexstream", role="prepare"}
        values: 3x30
      - series: lexstream_backlog_chunks{job="lexstream", role="ocr"}
        values: 0x30
      - series: lexstream_info{job="lexstream", role="prepare"}
        values: 1x30
    alert_rule_test:
      - {alertname: LexstreamWorkerMissing, eval_time: 10m, exp_alerts: []}
      - alertname: LexstreamWorkerMissing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: lexstream, role: infer, severity: critical}
            exp_annotations:
              summary: Work waits for the infer role, and no such worker is running.
              runbook_url: docs/troubleshooting.md#lexstreamworkermissing

  - name: a loop fails briefly, then for long
    interval: 1m
    input_series:
      - series: lexstream_loop_healthy{job="lexstream", loop="sweep"}
        values: 0x5 1x5 0x20
    alert_rule_test:
      - {alertname: LexstreamLoopUnhealthy, eval_time: 15m, exp_alerts: []}
      - alertname: LexstreamLoopUnhealthy
        eval_time: 25m
        exp_alerts:
          - exp_labels: {job: lexstream, loop: sweep, severity: warning}
            exp_annotations:
              summary: The sweep keeps failing or is stuck.
              runbook_url: docs/troubleshooting.md#lexstreamloopunhealthy

  - name: one worker dies, then several, and later documents crash
    interval: 1m
    input_series:
      - series: lexstream_swept_chunks_total{job="lexstream", reason="lease_expired"}
        values: 0x5 1x20 2 3 4 5x60
      - series: lexstream_stage_documents_total{job="lexstream", outcome="crashed"}
        values: 0x70 9x20
    alert_rule_test:
      - {alertname: LexstreamWorkersCrashing, eval_time: 15m, exp_alerts: []}
      - alertname: LexstreamWorkersCrashing
        eval_time: 35m
        exp_alerts:
          - exp_labels: {job: lexstream, severity: warning}
            exp_annotations:
              summary: Workers are dying or failing on documents.
              runbook_url: docs/troubleshooting.md#lexstreamworkerscrashing
      - {alertname: LexstreamWorkersCrashing, eval_time: 60m, exp_alerts: []}
      - alertname: LexstreamWorkersCrashing
        eval_time: 75m
        exp_alerts:
          - exp_labels: {job: lexstream, severity: warning}
            exp_annotations:
              summary: Workers are dying or failing on documents.
              runbook_url: docs/troubleshooting.md#lexstreamworkerscrashing

  - name: a card fails
    interval: 1m
    input_series:
      - series: lexstream_gpu_unusable{job="lexstream"}
        values: 0x10 1x10
    alert_rule_test:
      - {alertname: LexstreamGpuUnusable, eval_time: 10m, exp_alerts: []}
      - alertname: LexstreamGpuUnusable
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: lexstream, severity: critical}
            exp_annotations:
              summary: An inference worker's GPU is missing or failing.
              runbook_url: docs/troubleshooting.md#lexstreamgpuunusable

  - name: a card loads the models, and keeps failing at work
    interval: 1m
    input_series:
      - series: lexstream_gpu_faults_total{job="lexstream"}
        values: 0x10 1+1x10
    alert_rule_test:
      - alertname: LexstreamGpuUnusable
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: lexstream, severity: critical}
            exp_annotations:
              summary: An inference worker's GPU is missing or failing.
              runbook_url: docs/troubleshooting.md#lexstreamgpuunusable

  - name: a card fills up
    interval: 1m
    input_series:
      - series: lexstream_gpu_memory_bytes{job="lexstream"}
        values: 70x20 79x20
      - series: lexstream_gpu_capacity_bytes{job="lexstream"}
        values: 80x41
    alert_rule_test:
      - {alertname: LexstreamGpuMemoryFull, eval_time: 20m, exp_alerts: []}
      - alertname: LexstreamGpuMemoryFull
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: lexstream, severity: warning}
            exp_annotations:
              summary: An inference worker holds over 95% of its GPU's memory.
              runbook_url: docs/troubleshooting.md#lexstreamgpumemoryfull

  - name: Redis is down, which explains other readings; then only the store is
    interval: 1m
    input_series:
      - series: lexstream_reading_up{job="lexstream", reading="ledger"}
        values: 0x20 1x20
      - series: lexstream_reading_up{job="lexstream", reading="models"}
        values: 0x41
    alert_rule_test:
      - alertname: LexstreamLedgerUnreachable
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: lexstream, reading: ledger, severity: critical}
            exp_annotations:
              summary: Beat cannot read the ledger in Redis.
              runbook_url: docs/troubleshooting.md#lexstreamledgerunreachable
      - {alertname: LexstreamReadingFailed, eval_time: 15m, exp_alerts: []}
      - {alertname: LexstreamLedgerUnreachable, eval_time: 35m, exp_alerts: []}
      - alertname: LexstreamReadingFailed
        eval_time: 35m
        exp_alerts:
          - exp_labels: {job: lexstream, reading: models, severity: warning}
            exp_annotations:
              summary: Beat cannot read the models.
              runbook_url: docs/troubleshooting.md#lexstreamreadingfailed

  - name: Redis has no limit, then a wide one, then a near one
    interval: 1m
    input_series:
      - series: lexstream_redis_memory_bytes{job="lexstream"}
        values: 90x62
      - series: lexstream_redis_limit_bytes{job="lexstream"}
        values: 0x20 200x20 100x20
    alert_rule_test:
      - {alertname: LexstreamRedisFilling, eval_time: 20m, exp_alerts: []}
      - {alertname: LexstreamRedisFilling, eval_time: 40m, exp_alerts: []}
      - alertname: LexstreamRedisFilling
        eval_time: 60m
        exp_alerts:
          - exp_labels: {job: lexstream, severity: warning}
            exp_annotations:
              summary: Redis uses over 85% of its memory limit.
              runbook_url: docs/troubleshooting.md#lexstreamredisfilling

  - name: documents stop finishing
    interval: 1m
    input_series:
      - series: lexstream_backlog_documents{job="lexstream", stage="infer"}
        values: 50x80
      - series: lexstream_stage_documents_total{job="lexstream", outcome="done"}
        values: 0+10x40 400x39
    alert_rule_test:
      - {alertname: LexstreamStalled, eval_time: 40m, exp_alerts: []}
      - alertname: LexstreamStalled
        eval_time: 75m
        exp_alerts:
          - exp_labels: {job: lexstream, severity: critical}
            exp_annotations:
              summary: Documents are waiting and none is finishing.
              runbook_url: docs/troubleshooting.md#lexstreamstalled

  - name: an idle system is not stalled
    interval: 1m
    input_series:
      - series: lexstream_backlog_documents{job="lexstream", stage="infer"}
        values: 0x60
      - series: lexstream_stage_documents_total{job="lexstream", outcome="done"}
        values: 400x60
    alert_rule_test:
      - {alertname: LexstreamStalled, eval_time: 60m, exp_alerts: []}

  - name: a document grows old
    interval: 1m
    input_series:
      - series: lexstream_backlog_age_seconds{job="lexstream"}
        values: 0+60x80
    alert_rule_test:
      - {alertname: LexstreamBacklogOld, eval_time: 60m, exp_alerts: []}
      - alertname: LexstreamBacklogOld
        eval_time: 75m
        exp_alerts:
          - exp_labels: {job: lexstream, severity: warning}
            exp_annotations:
              summary: A document has been unfinished for over an hour.
              runbook_url: docs/troubleshooting.md#lexstreambacklogold

  - name: a slow backfill is no concern, but slow live documents are
    interval: 1m
    input_series:
      - series: lexstream_latency_seconds_bucket{job="lexstream", lane="backfill", le="300.0"}
        values: 0x70
      - series: lexstream_latency_seconds_bucket{job="lexstream", lane="backfill", le="1800.0"}
        values: 0+100x70
      - series: lexstream_latency_seconds_bucket{job="lexstream", lane="backfill", le="+Inf"}
        values: 0+100x70
      - series: lexstream_latency_seconds_bucket{job="lexstream", lane="live", le="300.0"}
        values: 0+10x30 305+5x39
      - series: lexstream_latency_seconds_bucket{job="lexstream", lane="live", le="1800.0"}
        values: 0+10x70
      - series: lexstream_latency_seconds_bucket{job="lexstream", lane="live", le="+Inf"}
        values: 0+10x70
    alert_rule_test:
      - {alertname: LexstreamResultsSlow, eval_time: 30m, exp_alerts: []}
      - alertname: LexstreamResultsSlow
        eval_time: 65m
        exp_alerts:
          - exp_labels: {job: lexstream, severity: warning}
            exp_annotations:
              summary: Over 5% of new documents take more than five minutes.
              runbook_url: docs/troubleshooting.md#lexstreamresultsslow

  - name: old dead letters stay quiet
    interval: 1m
    input_series:
      - series: lexstream_dead_letters{job="lexstream"}
        values: 7x30 8x90
    alert_rule_test:
      - {alertname: LexstreamNewDeadLetters, eval_time: 30m, exp_alerts: []}
      - alertname: LexstreamNewDeadLetters
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: lexstream, severity: info}
            exp_annotations:
              summary: There are new dead letters.
              runbook_url: docs/troubleshooting.md#lexstreamnewdeadletters
      - {alertname: LexstreamNewDeadLetters, eval_time: 110m, exp_alerts: []}

  - name: much of the inbox vanishes
    interval: 1m
    input_series:
      - series: lexstream_held_withdrawals{job="lexstream"}
        values: 0x10 500x10
    alert_rule_test:
      - {alertname: LexstreamWithdrawalsHeld, eval_time: 10m, exp_alerts: []}
      - alertname: LexstreamWithdrawalsHeld
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: lexstream, severity: critical}
            exp_annotations:
              summary: 500 documents vanished at once, and their withdrawal is on hold.
              runbook_url: docs/troubleshooting.md#lexstreamwithdrawalsheld

  - name: documents get stuck and records go bad, and an operator clears them
    interval: 1m
    input_series:
      - series: lexstream_stuck_documents{job="lexstream"}
        values: 0x3 2x21 0x10
      - series: lexstream_damaged_records{job="lexstream"}
        values: 0x3 2x21 0x10
      - series: lexstream_unreadable_records{job="lexstream"}
        values: 0x3 2x21 0x10
    alert_rule_test:
      - {alertname: LexstreamDocumentsStuck, eval_time: 6m, exp_alerts: []}
      - alertname: LexstreamDocumentsStuck
        eval_time: 24m
        exp_alerts:
          - exp_labels: {job: lexstream, severity: warning}
            exp_annotations:
              summary: 2 documents are refused by the store or keep being deferred.
              runbook_url: docs/troubleshooting.md#lexstreamdocumentsstuck
      - {alertname: LexstreamDocumentsStuck, eval_time: 30m, exp_alerts: []}
      - {alertname: LexstreamRecordsDamaged, eval_time: 6m, exp_alerts: []}
      - alertname: LexstreamRecordsDamaged
        eval_time: 24m
        exp_alerts:
          - exp_labels: {job: lexstream, severity: warning}
            exp_annotations:
              summary: 2 records or bundles in the store were found damaged.
              runbook_url: docs/troubleshooting.md#lexstreamrecordsdamaged
      - {alertname: LexstreamRecordsDamaged, eval_time: 30m, exp_alerts: []}
      - {alertname: LexstreamRecordsUnreadable, eval_time: 6m, exp_alerts: []}
      - alertname: LexstreamRecordsUnreadable
        eval_time: 24m
        exp_alerts:
          - exp_labels: {job: lexstream, severity: warning}
            exp_annotations:
              summary: 2 records in the store cannot be read, and are skipped.
              runbook_url: docs/troubleshooting.md#lexstreamrecordsunreadable
      - {alertname: LexstreamRecordsUnreadable, eval_time: 30m, exp_alerts: []}

  - name: one subscriber nears its cap, one has missed results and one keeps up
    interval: 1m
    input_series:
      - series: lexstream_subscription_backlog{job="lexstream", subscription="slow"}
        values: 90x40
      - series: lexstream_subscription_cap{job="lexstream", subscription="slow"}
        values: 100x40
      - series: lexstream_subscription_behind{job="lexstream", subscription="slow"}
        values: 0x40
      - series: lexstream_subscription_backlog{job="lexstream", subscription="away"}
        values: 50x40
      - series: lexstream_subscription_cap{job="lexstream", subscription="away"}
        values: 100x40
      - series: lexstream_subscription_behind{job="lexstream", subscription="away"}
        values: 1x40
      - series: lexstream_subscription_backlog{job="lexstream", subscription="quick"}
        values: 50x40
      - series: lexstream_subscription_cap{job="lexstream", subscription="quick"}
        values: 100x40
      - series: lexstream_subscription_behind{job="lexstream", subscription="quick"}
        values: 0x40
    alert_rule_test:
      - {alertname: LexstreamSubscriberBehind, eval_time: 20m, exp_alerts: []}
      - alertname: LexstreamSubscriberBehind
        eval_time: 35m
        exp_alerts:
          - exp_labels: {job: lexstream, subscription: away, severity: warning}
            exp_annotations:
              summary: The subscriber of away is not keeping up.
              runbook_url: docs/troubleshooting.md#lexstreamsubscriberbehind
          - exp_labels: {job: lexstream, subscription: slow, severity: warning}
            exp_annotations:
              summary: The subscriber of slow is not keeping up.
              runbook_url: docs/troubleshooting.md#lexstreamsubscriberbehind

  - name: a subscription is left unread, far below its cap
    interval: 1m
    input_series:
      - {series: 'lexstream_subscription_age_seconds{job="lexstream", subscription="forgotten"}', values: 100000x20}
      - {series: 'lexstream_subscription_backlog{job="lexstream", subscription="forgotten"}', values: 3x20}
      - {series: 'lexstream_subscription_cap{job="lexstream", subscription="forgotten"}', values: 100x20}
      - {series: 'lexstream_subscription_paused{job="lexstream", subscription="forgotten"}', values: 0x20}
      - {series: 'lexstream_subscription_age_seconds{job="lexstream", subscription="filling"}', values: 4000x20}
      - {series: 'lexstream_subscription_backlog{job="lexstream", subscription="filling"}', values: 30x20}
      - {series: 'lexstream_subscription_cap{job="lexstream", subscription="filling"}', values: 100x20}
      - {series: 'lexstream_subscription_paused{job="lexstream", subscription="filling"}', values: 0x20}
      - {series: 'lexstream_subscription_age_seconds{job="lexstream", subscription="daily"}', values: 80000x20}
      - {series: 'lexstream_subscription_backlog{job="lexstream", subscription="daily"}', values: 20x20}
      - {series: 'lexstream_subscription_cap{job="lexstream", subscription="daily"}', values: 100x20}
      - {series: 'lexstream_subscription_paused{job="lexstream", subscription="daily"}', values: 0x20}
      - {series: 'lexstream_subscription_age_seconds{job="lexstream", subscription="burst"}', values: 60x20}
      - {series: 'lexstream_subscription_backlog{job="lexstream", subscription="burst"}', values: 70x20}
      - {series: 'lexstream_subscription_cap{job="lexstream", subscription="burst"}', values: 100x20}
      - {series: 'lexstream_subscription_paused{job="lexstream", subscription="burst"}', values: 0x20}
      - {series: 'lexstream_subscription_age_seconds{job="lexstream", subscription="paused"}', values: 100000x20}
      - {series: 'lexstream_subscription_backlog{job="lexstream", subscription="paused"}', values: 3x20}
      - {series: 'lexstream_subscription_cap{job="lexstream", subscription="paused"}', values: 100x20}
      - {series: 'lexstream_subscription_paused{job="lexstream", subscription="paused"}', values: 1x20}
    alert_rule_test:
      - {alertname: LexstreamSubscriptionUnread, eval_time: 2m, exp_alerts: []}
      - alertname: LexstreamSubscriptionUnread
        eval_time: 18m
        exp_alerts:
          - exp_labels: {job: lexstream, subscription: filling, severity: warning}
            exp_annotations:
              summary: Results have long been waiting for filling.
              runbook_url: docs/troubleshooting.md#lexstreamsubscriptionunread
          - exp_labels: {job: lexstream, subscription: forgotten, severity: warning}
            exp_annotations:
              summary: Results have long been waiting for forgotten.
              runbook_url: docs/troubleshooting.md#lexstreamsubscriptionunread

  - name: a webhook sets results aside
    interval: 5m
    input_series:
      - series: lexstream_subscription_set_aside{job="lexstream", subscription="cms"}
        values: 0 0 2x10
    alert_rule_test:
      - {alertname: LexstreamResultsSetAside, eval_time: 15m, exp_alerts: []}
      - alertname: LexstreamResultsSetAside
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: lexstream, subscription: cms, severity: warning}
            exp_annotations:
              summary: The webhook cms has set results aside.
              runbook_url: docs/troubleshooting.md#lexstreamresultssetaside

  - name: the feed stands still
    interval: 5m
    input_series:
      - series: lexstream_feed_lag_seconds{job="lexstream"}
        values: 19800+300x20
    alert_rule_test:
      - {alertname: LexstreamFeedLagging, eval_time: 40m, exp_alerts: []}
      - alertname: LexstreamFeedLagging
        eval_time: 70m
        exp_alerts:
          - exp_labels: {job: lexstream, severity: warning}
            exp_annotations:
              summary: The EUR-Lex feed is over six hours behind.
              runbook_url: docs/troubleshooting.md#lexstreamfeedlagging

  - name: one gap in the feed is closed, and the next is not
    interval: 5m
    input_series:
      - series: lexstream_feed_gap_seconds{job="lexstream"}
        values: 2100x10 0 2100x40
    alert_rule_test:
      - {alertname: LexstreamFeedIncomplete, eval_time: 200m, exp_alerts: []}
      - alertname: LexstreamFeedIncomplete
        eval_time: 250m
        exp_alerts:
          - exp_labels: {job: lexstream, severity: warning}
            exp_annotations:
              summary: The EUR-Lex feed has had a gap for three hours.
              runbook_url: docs/troubleshooting.md#lexstreamfeedincomplete

  - name: Cellar refuses every text during a backfill
    interval: 5m
    input_series:
      - series: lexstream_eurlex_fetches{job="lexstream", state="waiting"}
        values: 5000x30
      - series: lexstream_eurlex_fetches{job="lexstream", state="failing"}
        values: 0x10 40x20
    alert_rule_test:
      - {alertname: LexstreamFetchesFailing, eval_time: 100m, exp_alerts: []}
      - alertname: LexstreamFetchesFailing
        eval_time: 125m
        exp_alerts:
          - exp_labels: {job: lexstream, state: failing, severity: warning}
            exp_annotations:
              summary: 40 acts cannot be fetched from EUR-Lex.
              runbook_url: docs/troubleshooting.md#lexstreamfetchesfailing

  - name: a corrupt bundle is promoted
    interval: 1m
    input_series:
      - series: lexstream_model_refused{job="lexstream", model="tax"}
        values: 0x10 1x20
    alert_rule_test:
      - {alertname: LexstreamModelRefused, eval_time: 10m, exp_alerts: []}
      - alertname: LexstreamModelRefused
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: lexstream, model: tax, severity: warning}
            exp_annotations:
              summary: The promoted version of tax does not open.
              runbook_url: docs/troubleshooting.md#lexstreammodelrefused

  - name: a run fails, and the next one's candidate is refused
    interval: 1m
    input_series:
      - series: lexstream_retraining_outcome{job="lexstream", model="tax", outcome="failed"}
        values: 1x10 0x10
      - series: lexstream_retraining_outcome{job="lexstream", model="tax", outcome="refused"}
        values: 0x10 1x10
    alert_rule_test:
      - alertname: LexstreamRetrainingFailed
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: lexstream, model: tax, outcome: failed, severity: warning}
            exp_annotations:
              summary: The last retraining of tax failed.
              runbook_url: docs/troubleshooting.md#lexstreamretrainingfailed
      - {alertname: LexstreamCandidateRefused, eval_time: 10m, exp_alerts: []}
      - {alertname: LexstreamRetrainingFailed, eval_time: 20m, exp_alerts: []}
      - alertname: LexstreamCandidateRefused
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: lexstream, model: tax, outcome: refused, severity: info}
            exp_annotations:
              summary: The last candidate for tax did not pass the gate.
              runbook_url: docs/troubleshooting.md#lexstreamcandidaterefused
