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
  # Pod "old" was reset at minute 3, and its GPU went to pod "new" before the next scrape.
  - interval: 1m
    input_series:
      - {series: 'gpmu_gpu_resets_total{instance="a", gpu="0", pod="old"}', values: 0 0 0 stale}
      - {series: 'gpmu_gpu_resets_total{instance="a", gpu="0", pod="new"}', values: _ _ _ 1x30}
      - series: 'gpmu_gpu_incident_timestamp_seconds{instance="a", gpu="0", pod="old", kind="reset"}'
        values: _ _ _ 170x30
    alert_rule_test:
      - eval_time: 4m
        alertname: GpuReset
        exp_alerts:
          - exp_labels: {instance: a, gpu: "0", pod: old, severity: critical}
            exp_annotations: {summary: GPU 0 of a was reset}
      - {eval_time: 20m, alertname: GpuReset, exp_alerts: []}
  # Node a has only Slurm, on b the kubelet has failed, and on c it has never answered.
  - interval: 1m
    input_series:
      - {series: 'gpmu_workload_source_up{instance="a", source="kubelet"}', values: 0x10}
      - {series: 'gpmu_workload_source_up{instance="a", source="slurm"}', values: 1x10}
      - {series: 'gpmu_workload_source_up{instance="b", source="kubelet"}', values: 1 0x10}
      - {series: 'gpmu_workload_source_up{instance="b", source="slurm"}', values: 1x10}
      - {series: 'gpmu_workload_source_up{instance="c", source="kubelet"}', values: 0x10}
      - {series: 'up{job="pods", instance="d"}', values: 1 0x10}
      - {series: 'gpmu_build_info{job="pods", instance="d"}', values: 1 stale}
      - {series: 'up{job="pods", instance="no-exporter"}', values: 1 0x10}
    alert_rule_test:
      - eval_time: 9m
        alertname: GpuWorkloadsUnknown
        exp_alerts:
          - exp_labels: {instance: b, source: kubelet, severity: warning}
            exp_annotations: {summary: gpmu on b gets no labels from kubelet}
          - exp_labels: {instance: c, source: kubelet, severity: warning}
            exp_annotations: {summary: gpmu on c gets no labels from kubelet}
      - eval_time: 9m
        alertname: GpuExporterDown
        exp_alerts:
          - exp_labels: {job: pods, instance: d, severity: warning}
            exp_annotations: {summary: gpmu on d does not answer}
  - interval: 1m
    input_series:
      - {series: 'gpmu_xgmi_link_up{instance="a", gpu="0", link="3"}', values: 1 0x20}
      - {series: 'gpmu_retired_pages{instance="a", gpu="0", state="reserved"}', values: 4x20}
      - {series: 'gpmu_retired_pages{instance="a", gpu="1", state="pending"}', values: 1x20}
      - {series: 'gpmu_workload_unmatched_devices{instance="a"}', values: 7x20}
      - series: 'gpmu_gpu_health_info{instance="a", gpu="0", partition="0", verdict="failed", reason="hung"}'
        values: 1x20
    alert_rule_test:
      - eval_time: 18m
        alertname: GpuXgmiLinkDown
        exp_alerts:
          - exp_labels: {instance: a, gpu: "0", link: "3", severity: critical}
            exp_annotations: {summary: XGMI link 3 of GPU 0 of a is down}
      - eval_time: 18m
        alertname: GpuBadPages
        exp_alerts:
          - exp_labels: {instance: a, gpu: "1", state: pending, severity: warning}
            exp_annotations: {summary: "GPU 1 of a has bad pages that are not retired: pending"}
      - eval_time: 18m
        alertname: GpuPartitionsHidden
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: gpmu on a cannot see all the GPUs and partitions that pods have}
      - eval_time: 18m
        alertname: GpuFailed
        exp_alerts:
          - exp_labels: {instance: a, gpu: "0", partition: "0", verdict: failed, reason: hung, severity: critical}
            exp_annotations: {summary: "GPU 0 of a should get no more work: hung"}
