# For Prometheus's rule_files. Each expression ends with its threshold.
groups:
  - name: jobmeter-jobs
    rules:
      - alert: JobGoodputLow
        expr: >-
          max by (jobid) (interval_goodput{rolling_window_size="3600"}
          and on (jobid) total_elapsed_time > 3600) < 70
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'Job {{ $labels.jobid }} had {{ printf "%.0f" $value }}% goodput in the last hour'
          description: See where the rest went with `jobmeter report {{ $labels.jobid }}`.
      - alert: JobRestartsOften
        expr: max by (jobid) (disruptions - min_over_time(disruptions[1h])) >= 3
        labels: {severity: warning}
        annotations:
          summary: Job {{ $labels.jobid }} was disrupted {{ $value }} times in an hour
          description: '`jobmeter report {{ $labels.jobid }}` names the first rank to fail.'
      - alert: JobLosesTime
        expr: >-
          max by (jobid, cause) (sum by (instance, jobid, cause) (jobmeter_finding_lost_seconds))
          > 1800
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Job {{ $labels.jobid }} has lost {{ humanizeDuration $value }} to {{ $labels.cause }}
          description: '`jobmeter report {{ $labels.jobid }}` has the evidence, and what to change.'

  - name: jobmeter-gpus
    rules:
      - alert: GpuLost
        expr: jobmeter_gpu_lost > 0
        labels: {severity: critical}
        annotations:
          summary: GPU {{ $labels.gpu }} of {{ $labels.instance }} is off the bus or needs a reset
          description: Reset it, or reboot the node.
      - alert: GpuXid
        expr: jobmeter_gpu_xid_recent{serious="true"} > 0
        labels: {severity: critical}
        annotations:
          summary: 'GPU {{ $labels.gpu }} of {{ $labels.instance }} had Xid {{ $labels.xid }}: {{ $labels.meaning }}'
          description: 'What to do: {{ $labels.advice }}.'
      - alert: GpuUncorrectableError
        expr: jobmeter_gpu_memory_fault > 0
        labels: {severity: critical}
        annotations:
          summary: GPU {{ $labels.gpu }} of {{ $labels.instance }} had an uncorrectable memory error
          description: Drain the node and reset the GPU.
      - alert: GpuThrottled
        expr: avg_over_time(jobmeter_gpu_slowed[5m]) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Heat or the power brake is slowing GPU {{ $labels.gpu }} of {{ $labels.instance }}
          description: Check its cooling and power supply.
      - alert: GpuIdle
        expr: jobmeter_gpu_idle_seconds > 1800
        labels: {severity: info}
        annotations:
          summary: GPU {{ $labels.gpu }} of {{ $labels.instance }} has been held and unused for {{ humanizeDuration $value }}
          description: The GPU dashboard lists the processes on it.
      - alert: GpuDriverUnresponsive
        expr: jobmeter_gpu_driver_down > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The GPU driver of {{ $labels.instance }} does not answer
          description: Look in the kernel's log, and reboot the node if it goes on.

  - name: jobmeter-cluster
    rules:
      - alert: NodeDown
        expr: max by (node) (jobmeter_node_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The root no longer hears {{ $labels.node }}
          description: Check the node, and its jobmeter daemon.
      - alert: NodeMemoryLow
        expr: >-
          jobmeter_node_memory_available_bytes{jobid=""} / jobmeter_node_memory_size_bytes < 0.03
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} has {{ humanizePercentage $value }} of its memory left'
          description: Its jobs may swap, or be killed.
      - alert: FileSystemFull
        expr: >-
          jobmeter_node_filesystem_available_bytes{jobid=""} / jobmeter_node_filesystem_size_bytes
          < 0.03
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.mountpoint }} of {{ $labels.instance }} has {{ humanizePercentage $value }} left'
          description: Checkpoints and output that go there will fail.
      - alert: ProbeFailing
        expr: jobmeter_probe_failing > 0
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.probe }} is failing'
          description: '`jobmeter problems` on {{ $labels.instance }} has the chain of causes.'
      - alert: ProbeSlow
        expr: jobmeter_probe_slow > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.probe }} is slow'
          description: '`jobmeter problems` on {{ $labels.instance }} has the chain of causes.'
      - alert: JobmeterCannotSave
        expr: increase(jobmeter_daemon_archive_failures_total[10m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: jobmeter on {{ $labels.instance }} cannot write to its archive
          description: Its log says why.

  - name: jobmeter-kubernetes
    rules:
      - alert: TrainingJobWaitsForPods
        expr: >-
          max by (namespace, kind, name) (deriv(jobmeter_kubernetes_job_pending_seconds[5m])) > 0.9
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} has waited half an hour for its pods'
          description: Look at its pods' events, its quota and its node pool.
      - alert: TrainingJobFailed
        expr: sum by (namespace, kind) (increase(failed_jobs_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A {{ $labels.kind }} failed in {{ $labels.namespace }}
          description: '`jobmeter jobs` lists it.'
      - alert: NodePoolUnavailable
        expr: max by (node_pool) (jobmeter_node_pool_available) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Some nodes of the pool {{ $labels.node_pool }} are not ready
          description: Jobs that need the whole pool cannot run.
      - alert: KubernetesWatcherHasNoLeader
        expr: sum(common_operator_is_leader) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No jobmeter replica holds the Lease, so nothing in the cluster is counted
          description: The replicas' logs name any missing permission.
