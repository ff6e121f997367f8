# Alert rules for the series of 'gpmu serve', under its default names. With --workloads, an alert
# has the labels of the pod or the job that it concerns.
groups:
  - name: gpmu
    rules:
      # A busy GPU is meant to sit at its power cap, so that is left out.
      - alert: GpuThrottled
        expr: gpmu_throttled{reason!="power"} == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.instance }} is held down by a {{ $labels.reason }} limit"
      - alert: GpuHot
        expr: gpmu_temperature_junction_celsius > gpmu_temperature_junction_limit_celsius - 5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.instance }} is within 5 °C of its critical temperature"
      # An incident has the labels of whoever held each partition at that moment, and stays when they
      # are gone. The count stands in if the exporter has restarted since.
      - alert: GpuReset
        expr: >-
          max without (kind) (time() - gpmu_gpu_incident_timestamp_seconds{kind="reset"}) < 900
          or (increase(gpmu_gpu_resets_total[15m]) > 0
          unless on (instance, gpu) gpmu_gpu_incident_timestamp_seconds{kind="reset"})
        labels: {severity: critical}
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.instance }} was reset"
      - alert: GpuUncorrectableErrors
        expr: >-
          max without (kind) (time() - gpmu_gpu_incident_timestamp_seconds{kind="uncorrectable-error"}) < 900
          or (increase(gpmu_ecc_uncorrectable_total[15m]) > 0
          unless on (instance, gpu) gpmu_gpu_incident_timestamp_seconds{kind="uncorrectable-error"})
        labels: {severity: critical}
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.instance }} has new uncorrectable ECC errors"
      - alert: GpuCorrectableErrors
        expr: increase(gpmu_ecc_correctable_total[1h]) > 100
        labels: {severity: warning}
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.instance }} corrected over 100 ECC errors in an hour"
      - alert: GpuVramFull
        expr: gpmu_vram_used_bytes / gpmu_vram_size_bytes > 0.98
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.instance }} has under 2% of its VRAM free"
      - alert: GpuSensorsLate
        expr: gpmu_source_late == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.instance }} may be hung; {{ $labels.source }} does not answer"
      - alert: GpuGone
        expr: gpmu_sensors_state{state="absent"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.instance }} has left sysfs"
      # This one lasts until the GPU has been seen to, whereas those above end after 15 minutes.
      - alert: GpuFailed
        expr: gpmu_gpu_health_info{verdict="failed", partition="0"} == 1
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.instance }} should get no more work: {{ $labels.reason }}"
      - alert: GpuXgmiLinkDown
        expr: gpmu_xgmi_link_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "XGMI link {{ $labels.link }} of GPU {{ $labels.gpu }} of {{ $labels.instance }} is down"
      - alert: GpuBadPages
        expr: gpmu_retired_pages{state!="reserved"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.instance }} has bad pages that are not retired: {{ $labels.state }}"
      # A source that has never answered is taken not to be in use, unless no other answers either.
      - alert: GpuWorkloadsUnknown
        expr: >-
          gpmu_workload_source_up == 0 and max_over_time(gpmu_workload_source_up[1d]) == 1
          or (gpmu_workload_source_up
          and ignoring (source) max without (source) (gpmu_workload_source_up) == 0)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "gpmu on {{ $labels.instance }} gets no labels from {{ $labels.source }}"
      - alert: GpuPartitionsHidden
        expr: gpmu_workload_unmatched_devices > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "gpmu on {{ $labels.instance }} cannot see all the GPUs and partitions that pods have"
      # A target is an exporter if its job says so, or if it has answered as one.
      - alert: GpuExporterDown
        expr: up{job="gpmu"} == 0 or (up == 0 and on (job, instance) last_over_time(gpmu_build_info[1d]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "gpmu on {{ $labels.instance }} does not answer"
