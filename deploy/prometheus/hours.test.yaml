# Tests of the alerts that look back over hours or days: promtool test rules deploy/prometheus/*.test.yaml
rule_files: [../../helm/files/alerts.yaml]
evaluation_interval: 1h

tests:
  - name: rejections are few in number, then few in share, then many
    interval: 10m
    input_series:
      - series: lexstream_results_total{job="lexstream", type="rejected"}
        values: 0+1x12 22+10x11 182+50x17
      - series: lexstream_results_total{job="lexstream", type="classified"}
        values: 0x12 100+100x29
    alert_rule_test:
      - {alertname: LexstreamManyRejected, eval_time: 2h, exp_alerts: []}
      - {alertname: LexstreamManyRejected, eval_time: 4h, exp_alerts: []}
      - alertname: LexstreamManyRejected
        eval_time: 6h
        exp_alerts:
          - exp_labels: {job: lexstream, severity: warning}
            exp_annotations:
              summary: Over a fifth of the last hour's results are rejections.
              runbook_url: docs/troubleshooting.md#lexstreammanyrejected

  - name: after two steady days the review share rises, in a busy model and in a quiet one
    interval: 1h
    input_series:
      - series: lexstream_confidence_count{job="lexstream", model="tax"}
        values: 0+100x72
      - series: lexstream_needs_review_total{job="lexstream", model="tax"}
        values: 0+10x48 520+40x23
      - series: lexstream_confidence_count{job="lexstream", model="quiet"}
        values: 0+5x72
      - series: lexstream_needs_review_total{job="lexstream", model="quiet"}
        values: 0x48 5+5x23
    alert_rule_test:
      - {alertname: LexstreamReviewShareRose, eval_time: 48h, exp_alerts: []}
      - alertname: LexstreamReviewShareRose
        eval_time: 72h
        exp_alerts:
          - exp_labels: {job: lexstream, model: tax, severity: warning}
            exp_annotations:
              summary: tax flags far more documents for review than in the week before.
              runbook_url: docs/troubleshooting.md#lexstreamreviewsharerose

  - name: a first day and a steady one are quiet, and then a new label takes over
    interval: 1h
    input_series:
      - series: lexstream_top_labels_total{job="lexstream", model="tax", label="VAT"}
        values: 0+50x72
      - series: lexstream_top_labels_total{job="lexstream", model="tax", label="Excise"}
        values: 0+50x48 2400x23
      - series: lexstream_top_labels_total{job="lexstream", model="tax", label="Customs"}
        values: _x49 50+50x23
    alert_rule_test:
      - {alertname: LexstreamLabelMixShifted, eval_time: 20h, exp_alerts: []}
      - {alertname: LexstreamLabelMixShifted, eval_time: 48h, exp_alerts: []}
      - alertname: LexstreamLabelMixShifted
        eval_time: 72h
        exp_alerts:
          - exp_labels: {job: lexstream, model: tax, severity: info}
            exp_annotations:
              summary: The top-level labels of tax differ from those of the week before.
              runbook_url: docs/troubleshooting.md#lexstreamlabelmixshifted

  - name: a pause raises no alarm of a backlog, until it seems forgotten
    interval: 1m
    input_series:
      - {series: 'lexstream_intake_paused{job="lexstream"}', values: 1x480}
      - {series: 'lexstream_backlog_documents{job="lexstream", stage="prepare"}', values: 5x480}
      - {series: 'lexstream_backlog_age_seconds{job="lexstream"}', values: 0+60x480}
      - {series: 'lexstream_subscription_paused{job="lexstream", subscription="tax"}', values: 1x480}
      - {series: 'lexstream_subscription_behind{job="lexstream", subscription="tax"}', values: 1x480}
    alert_rule_test:
      - {alertname: LexstreamStalled, eval_time: 5h, exp_alerts: []}
      - {alertname: LexstreamBacklogOld, eval_time: 5h, exp_alerts: []}
      - {alertname: LexstreamSubscriberBehind, eval_time: 5h, exp_alerts: []}
      - {alertname: LexstreamLeftPaused, eval_time: 5h, exp_alerts: []}
      - alertname: LexstreamLeftPaused
        eval_time: 7h
        exp_alerts:
          - exp_labels: {job: lexstream, severity: warning}
            exp_annotations:
              summary: The intake has been paused for six hours.
              runbook_url: docs/troubleshooting.md#lexstreamleftpaused
          - exp_labels: {job: lexstream, subscription: tax, severity: warning}
            exp_annotations:
              summary: tax has been paused for six hours.
              runbook_url: docs/troubleshooting.md#lexstreamleftpaused
