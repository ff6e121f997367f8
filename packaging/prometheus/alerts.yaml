# Alert rules for the series of 'gpmu serve', under its default names.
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
      - alert: GpuUncorrectableErrors
        expr: increase(gpmu_ecc_uncorrectable_total[15m]) > 0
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
      - alert: GpuExporterDown
        expr: up{job="gpmu"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "gpmu on {{ $labels.instance }} does not answer"
