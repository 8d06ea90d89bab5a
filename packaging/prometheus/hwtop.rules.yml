# Alerts for machines that run hwtop --serve, scraped as the job "hwtop".
# Throttling, pressure, full file systems and the like are hwtop's findings: it judges every
# sample, where a rule here would see only every scrape.
groups:
  - name: hwtop
    rules:
      - alert: HwtopDown
        expr: up{job="hwtop"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "hwtop on {{ $labels.instance }} does not answer, or has stopped sampling"

      - alert: HwtopSourceLost
        expr: hwtop_source_up == 0 and max_over_time(hwtop_source_up[1h]) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "hwtop on {{ $labels.instance }} can no longer read {{ $labels.source }}"
          description: "Its /health page gives the reason."

      - alert: HwtopCriticalFinding
        expr: hwtop_finding_active{severity="critical"}
        for: 1m
        annotations:
          summary: "{{ $labels.kind }}: {{ $labels.subject }} on {{ $labels.instance }}"
          description: "hwtop on that machine gives the figures and the likely culprit."

      - alert: HwtopLastingFinding
        expr: hwtop_finding_active{severity="warning"}
        for: 15m
        annotations:
          summary: "{{ $labels.kind }}: {{ $labels.subject }} on {{ $labels.instance }}"
          description: "hwtop on that machine gives the figures and the likely culprit."

      - alert: HwtopContainerThrottled
        expr: >
          rate(hwtop_cgroup_throttled_periods_total{container!=""}[5m])
          / rate(hwtop_cgroup_periods_total{container!=""}[5m]) > 0.25
        for: 15m
        labels: {severity: info}
        annotations:
          summary: >-
            {{ $labels.container }} on {{ $labels.instance }} runs out of CPU quota in
            {{ $value | humanizePercentage }} of periods

      - alert: HwtopContainerNearMemoryLimit
        expr: hwtop_cgroup_memory_of_limit_ratio{container!=""} > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.container }} on {{ $labels.instance }} uses
            {{ $value | humanizePercentage }} of its memory limit

      # By machine, since a container's own count goes when the container does.
      - alert: HwtopOutOfMemoryKill
        expr: increase(hwtop_system_oom_kills_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A process on {{ $labels.instance }} was killed for lack of memory"

      - alert: HwtopAcceleratorFailed
        expr: hwtop_accelerator_state{state=~"fault|unavailable|lost|stale"}
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Accelerator {{ $labels.device }} on {{ $labels.instance }}: {{ $labels.state }}"

      - alert: HwtopAcceleratorMemoryErrors
        expr: increase(hwtop_accelerator_ecc_uncorrected_errors_total[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: >-
            Accelerator {{ $labels.device }} on {{ $labels.instance }} had memory errors that could
            not be corrected
