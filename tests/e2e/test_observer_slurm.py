"""The daemon finds Slurm's jobs from their cgroups. The cgroups and /proc here are plain folders,
laid out as the kernel and Slurm lay them out."""

import os
import shutil
import sys
import time

import pytest
from harness import JOBMETER, wait_for
from observing import FAST, await_idle, await_value, finish, hold, sums

USER_CPU = 'jobmeter_cpu_seconds_total{mode="user"}'
SYSTEM_CPU = 'jobmeter_cpu_seconds_total{mode="system"}'
GIB = 1 << 30


def write(folder, files):
    for name, text in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(".draft")
        draft.write_text(text)
        draft.rename(path)


def v1_files(cpu):
    return {
        "cpu,cpuacct/{}/cpuacct.usage": f"{int(cpu * 1.25e9)}\n",
        "cpu,cpuacct/{}/cpuacct.stat": "user 400\nsystem 100\n",
        "cpu,cpuacct/{}/cpu.cfs_quota_us": "-1\n",
        "cpuset/{}/cpuset.cpus": "0-2,8\n",
        "memory/{}/memory.usage_in_bytes": "9000\n",
        "memory/{}/memory.limit_in_bytes": f"{GIB}\n",
        "memory/{}/memory.stat": "rss 1\ntotal_rss 5000\ntotal_mapped_file 1000\n"
        "total_inactive_file 2000\n",
        "blkio/{}/blkio.throttle.io_service_bytes_recursive": "8:0 Read 100\n8:0 Write 7\n"
        "8:16 Read 200\n8:16 Write 0\n8:16 Total 200\nTotal 307\n",
        "freezer/{}/step_batch/cgroup.procs": "11\n12\n",
        "freezer/{}/step_extern/cgroup.procs": "10\n",
    }


def v2_files(cpu):
    return {
        "{}/cpu.stat": f"usage_usec {int(cpu * 1.25e6)}\nuser_usec {int(cpu * 1e6)}\n"
        f"system_usec {int(cpu * 0.25e6)}\n",
        "{}/cpu.max": "max 100000\n",
        "{}/cpuset.cpus": "0-2,8\n",
        "{}/memory.current": "9000\n",
        "{}/memory.max": f"{GIB}\n",
        "{}/memory.stat": "anon 5000\nanon_thp 1\nfile_mapped 1000\ninactive_file 2000\n",
        "{}/io.stat": "8:0 rbytes=100 wbytes=7 rios=1\n8:16 rbytes=200 wbytes=0 rios=1\n",
        "{}/step_batch/slurm/cgroup.procs": "11\n",
        "{}/step_batch/user/task_0/cgroup.procs": "12\n",
        "{}/step_extern/user/task_special/cgroup.procs": "10\n",
    }


class Machine:
    """One job of `user`'s, which began 100 s ago."""

    def __init__(self, jm, files, path, user=54331):
        self.cgroups, self.proc = jm.folder / "cgroup", jm.folder / "proc"
        self.files, self.path = files, path
        self.flags = (*FAST, "--cgroup-root", self.cgroups, "--proc-root", self.proc)
        write(self.proc, {"uptime": "1000.00 1.00\n"})
        self.process(10, 0, "sleep\x00100000000\0", "")
        self.process(11, 0, "slurmstepd: [4711.batch]\0", "")
        environment = "SLURM_JOB_ID=666\0SLURM_JOB_PARTITION=gpu\0"
        self.process(12, user, "python\0train.py\0--api-key\0hunter2\0", environment)

    def process(self, pid, user, command, environment):
        start = 900 * os.sysconf("SC_CLK_TCK") + pid - 10
        files = {
            "status": f"Name:\tx\nUid:\t{user}\t{user}\t{user}\t{user}\n",
            "stat": f"{pid} (a) b) S {'0 ' * 18}{start} 0\n",
            "cmdline": command,
            "environ": environment,
        }
        write(self.proc / str(pid), files)

    def use(self, cpu):
        files = {name.format(self.path): text for name, text in self.files(cpu).items()}
        if self.cgroups.exists():
            write(self.cgroups, files)
        else:
            write(self.cgroups.with_name("new"), files)
            self.cgroups.with_name("new").rename(self.cgroups)

    def end(self):
        """Keeps the folders, so that a later job's have other inodes."""
        self.cgroups.rename(self.cgroups.with_name(f"ended-{time.monotonic_ns()}"))


V2 = (v2_files, "system.slice/slurmstepd.scope/job_4711")


@pytest.mark.parametrize(
    "layout",
    [
        (v1_files, "slurm/uid_54331/job_4711"),
        (v1_files, "slurm_n01/uid_54331/job_4711"),
        V2,
        (v2_files, "system.slice/n01_slurmstepd.scope/job_4711"),
        (v2_files, "system.slice/slurmstepd.scope/s5K1KKYAYG5D00"),
    ],
    ids=lambda layout: layout[1],
)
def test_a_job_is_followed_from_start_to_end(jm, serve, layout):
    machine = Machine(jm, *layout)
    daemon = serve(*machine.flags)
    machine.use(4)
    await_value(daemon, "4711", 4, USER_CPU)
    assert daemon.get("/api/v1/jobs/4711").json()["job"]["state"] == "running"
    await_value(daemon, "4711", 7000, "jobmeter_cgroup_memory_working_set_bytes")
    machine.use(8)
    await_value(daemon, "main", 8, USER_CPU)
    machine.end()
    await_idle(daemon, jm.runtime)

    report = jm.report("4711")
    job, resources = report["job"], report["resources"]
    assert (job["user"], job["partition"], job["attempts"]) == ("54331", "gpu", 1)
    assert job["command"].startswith("python train.py --api-key")
    assert "hunter2" not in job["command"]
    assert job["end_time"] - job["start_time"] == pytest.approx(110, abs=11)
    assert (resources["cpu_seconds"], resources["peak_rss_bytes"]) == (10, 6000)
    assert report["allotted"] == {"cpus": 4, "memory_bytes": GIB}
    assert report["counters"]["jobmeter_storage_read_bytes_total"] == 300
    assert report["counters"]["jobmeter_storage_written_bytes_total"] == 7


def test_what_cannot_be_read_is_absent(jm, serve):
    machine = Machine(jm, lambda cpu: {"{}/cpu.stat": "user_usec 4000000\nsystem_usec x\n"}, V2[1])
    machine.use(4)
    daemon = serve(*machine.flags)
    await_value(daemon, "4711", 4, USER_CPU)
    assert set(sums(daemon, "4711")) == {USER_CPU}


def test_restarts_of_the_daemon_and_a_requeue_count_once(jm, serve):
    machine = Machine(jm, *V2)
    machine.use(4)
    daemon = serve(*machine.flags)
    await_value(daemon, "main", 4, USER_CPU)
    daemon.kill()
    machine.use(6)
    await_value(daemon.start(), "main", 6, USER_CPU)
    daemon.stop()
    machine.end()
    machine.process(12, 54331, "python\0", "SLURM_JOB_ID=4711\0SLURM_RESTART_COUNT=1\0")
    machine.use(1)
    await_value(daemon.start(), "main", 7, USER_CPU)
    machine.end()
    await_idle(daemon, jm.runtime)
    report = jm.report("4711")
    assert (report["counters"][USER_CPU], report["job"]["attempts"]) == (7, 2)
    assert report["job"]["state"] == "completed" and "exit_code" not in report["job"]


@pytest.mark.parametrize("seen", [True, False], ids=["seen", "before the daemon"])
def test_a_run_inside_the_job_is_not_counted_twice(jm, serve, seen):
    machine = Machine(jm, *V2, user=os.geteuid())
    daemon = None
    if seen:
        machine.use(0)
        daemon = serve(*machine.flags)
        wait_for(lambda: USER_CPU in sums(daemon, "4711"))
    busy = [sys.executable, "-c", "sum(range(10**7))"]
    finish(hold(jm, JOBMETER, "run", *busy, env={"SLURM_JOB_ID": "4711"}))
    assert jm.report("4711")["counters"][USER_CPU] > 0.01
    machine.use(40)
    daemon = daemon or serve(*machine.flags)
    wait_for(lambda: sums(daemon, "4711").get(USER_CPU, 0) > 39.999)
    machine.end()
    await_idle(daemon, jm.runtime)
    report = jm.report("4711")
    assert report["counters"][USER_CPU] == pytest.approx(40, abs=1e-3)
    assert report["counters"][SYSTEM_CPU] == pytest.approx(10, abs=1e-3)
    assert (report["job"]["attempts"], report["job"]["state"]) == (1, "completed")


def test_a_program_without_run_joins_its_job(jm, serve, program):
    machine = Machine(jm, *V2, user=os.geteuid())
    machine.use(4)
    daemon = serve(*machine.flags)
    await_value(daemon, "4711", 4, USER_CPU)
    jm.execute(program("client_orders.c", client=True), "add=2", env={"SLURM_JOB_ID": "4711"})
    await_value(daemon, "4711", 2)
    shutil.rmtree(machine.cgroups)
    await_idle(daemon, jm.runtime)
    report = jm.report("4711")
    assert (report["counters"]["n_total"], report["job"]["attempts"]) == (2, 1)
