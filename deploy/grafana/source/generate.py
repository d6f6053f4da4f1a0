"""Writes the dashboards into ../dashboards, or into the folder that is given."""

import json
import sys
from pathlib import Path

from panels import Json, bars, chart, dashboard, stat, steps, table, variable

JOB = 'jobid=~"$jobid"'
NODE = 'instance=~"$instance"'
KUBE = 'namespace=~"$namespace",kind=~"$kind"'
SHARE_LEVELS = steps("red", 0.5, "orange", 0.8, "green")
NONE_IS_GOOD = steps("green", 1, "red")


def rate(series: str) -> str:
    return f"rate({series}[$__rate_interval])"


def whole(expression: str, *labels: str, how: str = "sum") -> str:
    """By job. A root has the sum of its members' shares, so these count only where no root does."""
    by = f"{how} by ({', '.join(('jobid', *labels))})"
    roots = f"{expression} unless on (instance) jobmeter_daemon_tree_joined"
    return f"({by} ({roots}) or {by} ({expression}))"


def of_job(name: str, *labels: str) -> str:
    return whole(f"{name}{{{JOB}}}", *labels)


def job_rate(name: str, *labels: str) -> str:
    return whole(rate(f"{name}{{{JOB}}}"), *labels)


def ledger(name: str, *labels: str, matching: str = "") -> str:
    """Each node that has a figure of goodput has the whole job's."""
    return whole(f"{name}{{{JOB}{matching}}}", *labels, how="max")


def causes(jobs: str) -> Json:
    lost = f"sum by (instance, jobid, cause) (jobmeter_finding_lost_seconds and on (jobid) {jobs})"
    return bars(
        "Why time was lost",
        "Wall time that a job would have saved without each. `jobmeter report JOB` says more.",
        "s",
        ("{{jobid}}: {{cause}}", whole(lost, "cause", how="max")),
        "No findings",
    )


def goodput() -> Json:
    good, elapsed = ledger("goodput_time"), ledger("total_elapsed_time")
    bad = f"sum by (source) ({ledger('jobmeter_badput_seconds_total', 'source')})"
    windows = {
        name: ledger("interval_goodput", matching=f',rolling_window_size="{seconds}"') + " / 100"
        for name, seconds in {"hour": 3600, "day": 86400}.items()
    }
    parts = {"computing": "compute", "waiting for data": "data", "waiting for ranks": "wait"}
    return dashboard(
        "goodput",
        "ML goodput",
        "How much of training jobs' time made progress, and where the rest went.",
        [variable("jobid", "Job", "total_elapsed_time")],
        stat("Goodput", "Productive time as a share of all", f"sum{good} / sum{elapsed}",
             "percentunit", SHARE_LEVELS),
        stat("Productive", "Time in steps that were kept", f"sum{good}", "s"),
        stat("Lost", "All other time", f"sum({bad})", "s"),
        stat("Disruptions", "Restarts and rollbacks", f"sum{ledger('disruptions')}"),
        stat("Furthest step", "The highest step that was kept",
             f"max{ledger('max_productive_steps')}", "locale"),
        stat("Jobs", "Those that log steps", f"count{elapsed}"),
        chart("Goodput", "Since the job began, and over rolling windows", "percentunit",
              ("{{jobid}}", f"{good} / {elapsed}"),
              *(("{{jobid}}, last " + name, share) for name, share in windows.items())),
        chart("Where the time went", "Since the start. A restart can move time between them.", "s",
              ("productive", f"sum{good}"), ("{{source}}", f"{bad} > 0"), stacked=True),
        causes(f"total_elapsed_time{{{JOB}}}"),
        chart("Progress", "The highest step that was kept", "locale",
              ("{{jobid}}", ledger("max_productive_steps"))),
        chart("Step time", "The ideal step, and how far steps are from it", "s",
              ("{{jobid}} ideal", ledger("performance")),
              ("{{jobid}} deviation", ledger("step_time_deviation"))),
        chart("Inside the steps", "Ranks in each state, for jobs under `run -e torch`", "short",
              *((name, f"sum{job_rate(f'jobmeter_step_{part}_seconds_total')}")
                for name, part in parts.items()), stacked=True),
        table("Jobs", "Each job since it began", {"jobid": "Job"},
              ("Goodput", "percentunit", f"{good} / {elapsed}"),
              ("Elapsed", "s", elapsed),
              ("Disruptions", "short", ledger("disruptions")),
              ("Step", "locale", ledger("max_productive_steps"))),
    )  # fmt: skip


def kubernetes() -> Json:
    def count(name: str, by: str = "kind") -> str:
        return f"sum by ({by}) (increase({name}{{{KUBE}}}[$__rate_interval]))"

    def each(name: str) -> str:
        return f"max by (namespace, kind, name) ({name}{{{KUBE}}})"

    def pool(name: str) -> str:
        return f"max by (node_pool) (jobmeter_node_pool_{name})"

    def in_range(name: str) -> str:
        return f"round(sum(increase({name}{{{KUBE}}}[$__range])))"

    job = "{{namespace}}/{{name}}"
    return dashboard(
        "kubernetes",
        "JobSets and Kubeflow jobs",
        "Training jobs on Kubernetes: their life cycle, scheduling goodput and node pools.",
        [variable("namespace", "Namespace", "created_jobs_total"),
         variable("kind", "Kind", "created_jobs_total")],
        stat("Ready", "Jobs with all pods ready", f"sum({each('jobmeter_kubernetes_job_ready')})"),
        stat("Pending", "Jobs that have yet to run", f"sum(pending_jobs_total{{{KUBE}}})"),
        stat("Completed", "In the time range", in_range("completed_jobs_total")),
        stat("Failed", "In the time range", in_range("failed_jobs_total"), levels=NONE_IS_GOOD),
        stat("Scheduling goodput", "The mean share of a job's life with all pods ready",
             f"avg({each('scheduling_goodput')})", "percentunit", SHARE_LEVELS),
        stat("Leaders", "Of the replicas; it should be one", "sum(common_operator_is_leader)",
             levels=steps("red", 1, "green", 2, "red")),
        chart("Scheduling goodput", "The 20 jobs with the lowest share of time with all pods ready",
              "percentunit", (job, f"bottomk(20, {each('scheduling_goodput')})")),
        chart("Runtime goodput", "The 20 with the lowest share of time with all GPUs in use",
              "percentunit", (job, f"bottomk(20, {each('proxy_runtime_goodput')})")),
        bars("Time spent waiting for pods", "At first, and after interruptions", "s",
             (job, each("jobmeter_kubernetes_job_pending_seconds"))),
        chart("Ready nodes", "In each pool", "short", ("{{node_pool}}", pool("ready_nodes"))),
        chart("Jobs", "Changes in each interval", "short",
              *((f"{{{{kind}}}} {change}", count(f"{change}_jobs_total"))
                for change in ("created", "completed", "failed", "restarted"))),
        chart("Pods", "Changes in each interval", "short",
              *((f"{{{{kind}}}} {change}", count(f"{change}_pods_total"))
                for change in ("created", "failed", "restarted", "deleted"))),
        table("Jobs", "Each job whose object exists",
              {"namespace": "Namespace", "name": "Name", "kind": "Kind"},
              ("Ready", "bool_yes_no", each("jobmeter_kubernetes_job_ready")),
              ("Scheduling goodput", "percentunit", each("scheduling_goodput")),
              ("Pending", "s", each("jobmeter_kubernetes_job_pending_seconds")),
              ("Interruptions", "short", each("jobmeter_kubernetes_job_interruptions"))),
        table("Node pools", "A pool is available while all its nodes are ready",
              {"node_pool": "Pool"},
              ("Nodes", "short", pool("nodes")),
              ("Ready", "short", pool("ready_nodes")),
              ("Availability", "percentunit", pool("availability_ratio")),
              ("Recoveries", "short", pool("recoveries_total")),
              ("Time to recover, in all", "s", pool("recovery_seconds_total"))),
    )  # fmt: skip


def gpus() -> Json:
    def gpu(name: str) -> str:
        return f"jobmeter_gpu_{name}{{{NODE}}}"

    def job_total(name: str) -> str:
        held = f"jobmeter_job_gpu_{name}_seconds_total and on (uuid) {gpu('info')}"
        return whole(f"({held})")

    each = "{{instance}} GPU {{gpu}}"
    unwell = " or ".join(f"{gpu(name)} > 0" for name in ("lost", "slowed", "memory_fault"))
    processes = "sum by (instance, gpu, pid, process) ({})"
    return dashboard(
        "gpus",
        "GPUs",
        "Use, memory, power and faults of each GPU, and who is on it.",
        [variable("instance", "Node", "jobmeter_gpu_info")],
        stat("GPUs", "MIG instances count too", f"count({gpu('info')})"),
        stat("Use", "The mean share of time in which a kernel ran",
             f"avg({gpu('utilization_ratio')})", "percentunit"),
        stat("Memory", "In use, of all",
             f"sum({gpu('memory_used_bytes')}) / sum({gpu('memory_total_bytes')})", "percentunit"),
        stat("Power", "Drawn by all", f"sum({gpu('power_watts')})", "watt"),
        stat("Held and idle", "GPUs that a process has held unused for over a minute",
             f"sum({gpu('idle_seconds')} > bool 60)", levels=steps("green", 1, "orange")),
        stat("Unwell", "Lost, slowed by heat or the power brake, or with a memory fault",
             f"count({unwell}) or 0 * count({gpu('info')})", levels=NONE_IS_GOOD),
        chart("Use", "The share of time in which any kernel ran", "percentunit",
              (each, gpu("utilization_ratio"))),
        chart("Memory", "In use, of the GPU's", "percentunit",
              (each, f"{gpu('memory_used_bytes')} / {gpu('memory_total_bytes')}")),
        chart("Power", "Drawn", "watt", (each, gpu("power_watts")), width=8),
        chart("Temperature", "Of the chip", "celsius", (each, gpu("temperature_celsius")), width=8),
        chart("Clock", "A busy GPU whose clock falls is throttled", "hertz",
              (each, gpu("clock_hertz")), width=8),
        chart("Throttling", "The share of time, by reason; a power cap is normal under load",
              "percentunit",
              (each + " {{reason}}", rate(gpu("throttled_seconds_total")) + " > 0")),
        bars("GPU time that jobs held and left idle", "Since each job began", "s",
             ("{{jobid}}", job_total("idle"))),
        table("Processes", "Each process on each GPU",
              {"instance": "Node", "gpu": "GPU", "pid": "Pid", "process": "Process"},
              ("Memory", "bytes", processes.format(gpu("process_memory_bytes"))),
              ("Use", "percentunit", processes.format(gpu("process_utilization_ratio")))),
        table("Xids", "Errors that the driver told of, since the daemon started",
              {"instance": "Node", "gpu": "GPU", "xid": "Xid"},
              ("Times", "short", f"sum by (instance, gpu, xid) ({gpu('xids_total')})")),
    )  # fmt: skip


def mpi() -> Json:
    def by_function(name: str) -> str:
        return f"topk(10, sum by (function) {job_rate(f'jobmeter_mpi_{name}_total', 'function')})"

    def own(expression: str) -> str:
        return f"({expression} and on (jobid) jobmeter_mpi_calls_total)"

    in_mpi, cpu = of_job("jobmeter_mpi_seconds_total"), of_job("jobmeter_cpu_seconds_total")
    per_call = " / ".join(
        f"sum by (function) {of_job(f'jobmeter_mpi_{name}_total', 'function')}"
        for name in ("seconds", "calls")
    )
    return dashboard(
        "mpi",
        "MPI jobs",
        "Time, calls and bytes of MPI jobs, beside their CPU, memory and I/O.",
        [variable("jobid", "Job", "jobmeter_mpi_calls_total")],
        stat("Jobs", "Those that have called MPI", f"count{in_mpi}"),
        stat("Time in MPI", "Summed over ranks", f"sum{in_mpi}", "s"),
        stat("CPU time", "Summed over ranks; a rank that waits in MPI mostly spins",
             f"sum{own(cpu)}", "s"),
        stat("Calls", "Since the start", f"sum{of_job('jobmeter_mpi_calls_total')}"),
        stat("Data", "Handed to MPI", f"sum{of_job('jobmeter_mpi_bytes_total')}", "bytes"),
        stat("Memory", "Resident now", f"sum{own(of_job('jobmeter_rss_bytes'))}", "bytes"),
        chart("Ranks inside MPI", "The mean number of ranks in each function", "short",
              ("{{function}}", by_function("seconds")), stacked=True),
        causes(f"jobmeter_mpi_calls_total{{{JOB}}}"),
        chart("Calls", "Each second", "ops", ("{{function}}", by_function("calls"))),
        chart("Data", "Handed to MPI", "Bps", ("{{function}}", by_function("bytes"))),
        bars("Mean time of a call", "Since the start", "s", ("{{function}}", f"{per_call} > 0")),
        chart("CPU", "Cores in use, and threads that wait for one", "short",
              ("{{jobid}} running", own(job_rate("jobmeter_cpu_seconds_total"))),
              ("{{jobid}} waiting", own(job_rate("jobmeter_cpu_wait_seconds_total")))),
        chart("Memory", "Resident", "bytes", ("{{jobid}}", own(of_job("jobmeter_rss_bytes")))),
        chart("I/O", "Read and written", "Bps",
              ("{{jobid}} read", own(job_rate("jobmeter_read_bytes_total"))),
              ("{{jobid}} written", own(job_rate("jobmeter_written_bytes_total")))),
    )  # fmt: skip


def cluster() -> Json:
    def node(name: str, more: str = "") -> str:
        return f'jobmeter_node_{name}{{{NODE},jobid=""{more}}}'

    idle = rate(node("cpu_seconds_total", ',mode=~"idle|iowait"'))
    ticks = rate(node("cpu_seconds_total"))
    busy = f"1 - sum by (instance) ({idle}) / sum by (instance) ({ticks})"
    memory = f"1 - {node('memory_available_bytes')} / {node('memory_size_bytes')}"
    space = f"1 - {node('filesystem_available_bytes')} / {node('filesystem_size_bytes')}"
    cores = whole(rate(f"jobmeter_cpu_seconds_total{{{NODE}}}"))
    return dashboard(
        "cluster",
        "Cluster",
        "Nodes, their jobs, probes, open problems and the daemons themselves.",
        [variable("instance", "Node", "jobmeter_daemon_build_info")],
        stat("Daemons", "Those that are heard", f"count(jobmeter_daemon_build_info{{{NODE}}})"),
        stat("Nodes down", "As the root of the tree sees them",
             "sum(1 - max by (node) (jobmeter_node_up))", levels=NONE_IS_GOOD),
        stat("Running jobs", "Those with processes",
             f"count(count by (jobid) (jobmeter_rss_bytes{{{NODE}}})) or vector(0)"),
        stat("CPU", "Busy, of all cores", f"1 - sum({idle}) / sum({ticks})", "percentunit"),
        stat("Memory", "In use, on the mean node", f"avg({memory})", "percentunit"),
        stat("Open problems", "See `jobmeter problems`",
             f"sum(jobmeter_daemon_open_problems{{{NODE}}})", levels=steps("green", 1, "orange")),
        chart("CPU", "Busy, of each node's cores", "percentunit", ("{{instance}}", busy)),
        chart("Memory", "In use, of each node's", "percentunit", ("{{instance}}", memory)),
        chart("Cores by job", "The 15 that use the most", "short",
              ("{{jobid}}", f"topk(15, {cores})"), stacked=True),
        causes(f"jobmeter_finding_lost_seconds{{{NODE}}}"),
        chart("Load", "Averaged over a minute", "short", ("{{instance}}", node("load1"))),
        bars("Fullest file systems", "In use, or kept from users", "percentunit",
             ("{{instance}} {{mountpoint}}", space)),
        chart("Probes", "How long checks take, and from where on they are slow", "s",
              ("{{probe}}", f"jobmeter_probe_duration_seconds{{{NODE}}}"),
              ("{{probe}} threshold", f"jobmeter_probe_threshold_seconds{{{NODE}}}"), width=8),
        chart("The daemons' CPU", "Cores", "short",
              ("{{instance}}", rate(f"jobmeter_daemon_cpu_seconds_total{{{NODE}}}")), width=8),
        chart("The daemons' memory", "Resident", "bytes",
              ("{{instance}}", f"jobmeter_daemon_resident_bytes{{{NODE}}}"), width=8),
    )  # fmt: skip


def main(folder: Path) -> None:
    for build in (goodput, kubernetes, gpus, mpi, cluster):
        (folder / f"{build.__name__}.json").write_text(json.dumps(build(), indent=2) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).resolve().parents[1] / "dashboards")
