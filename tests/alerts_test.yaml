# For 'promtool test rules'.
rule_files: [../packaging/prometheus/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'gpmu_throttled{instance="a", gpu="0", reason="power"}', values: 1x10}
      - {series: 'gpmu_throttled{instance="b", gpu="1", reason="thermal"}', values: 0 0 1x8}
      - {series: 'gpmu_ecc_uncorrectable_total{instance="a", gpu="0"}', values: 3x10}
      - {series: 'gpmu_ecc_uncorrectable_total{instance="b", gpu="1"}', values: 0x5 1x5}
    alert_rule_test:
      - {eval_time: 3m, alertname: GpuThrottled, exp_alerts: []}
      - eval_time: 5m
        alertname: GpuThrottled
        exp_alerts:
          - exp_labels: {instance: b, gpu: "1", reason: thermal, severity: warning}
            exp_annotations: {summary: GPU 1 of b is held down by a thermal limit}
      - eval_time: 9m
        alertname: GpuUncorrectableErrors
        exp_alerts:
          - exp_labels: {instance: b, gpu: "1", severity: critical}
            exp_annotations: {summary: GPU 1 of b has new uncorrectable ECC errors}
