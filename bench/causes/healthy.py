"""Jobs of many kinds with nothing wrong, some of which look as if there were."""

from __future__ import annotations

import sys
from collections.abc import Iterator

from harness import BUILD, ROOT, need

from causes import Bed, Trial
from causes._jobs import BOTH_CPUS, TORCH, ddp, lammps, mpirun, pinned, ranks, ranks_program, spin

SCRIPTS = {
    "sleep": "sleep 1.5",
    "nothing": "true",
    "many short sleeps": "for i in $(seq 60); do sleep 0.02; done",
    "gzip in a pipe": "head -c 40000000 /dev/urandom | gzip | wc -c",
    "a pipe of four busy stages": "seq 4000000 | sort -r | gzip | md5sum",
    "sort": "seq 3000000 | shuf | sort -n | tail -1",
    "awk": "awk 'BEGIN { for (i = 0; i < 3e7; i++) s += i; print s }'",
    "a shell's loop": "i=0; while [ $i -lt 900000 ]; do i=$((i + 1)); done",
    "many short children": "for i in $(seq 1500); do /bin/true; done",
    "xargs -P8 on two cores": "seq 24 | xargs -P8 -I. sh -c 'seq 3000000 | md5sum'",
    "the compiler, four at once": f"cd {ROOT}/src && ls base/*.c metrics/*.c | xargs -P4 -n1"
    " cc -O2 -w -D_GNU_SOURCE -I. -c -o /dev/null",
    "checksums": "head -c 400000000 /dev/zero | sha256sum",
    "large writes to memory": "for i in $(seq 20); do head -c 40000000 /dev/zero >f; done; rm f",
    "tar": f"for i in $(seq 6); do tar czf - -C {ROOT} src | wc -c; done",
    "a script whose child fails": "false; sleep 1.2; (exit 3); true",
    "a helper left in the background": "sleep 1 & seq 30000000 | tail -1",
    "pushes": f"for i in $(seq 100); do {ROOT}/build/jobmeter push items_total 1; done; sleep 1",
}

PYTHON = {
    "a large array": "b = bytearray(5 * 10**8)\nfor _ in range(5): b.count(1)",
    "threads that share a lock": "import threading\n"
    "[threading.Thread(target=lambda: sum(i for i in range(10**7))).start() for _ in range(4)]",
    "a pool of two": "import multiprocessing as m\nm.Pool(2).map(sum, [range(10**7)] * 16)",
    "a pool of six": "import multiprocessing as m\nm.Pool(6).map(sum, [range(10**7)] * 18)",
    "a pool of four, in bursts": "import multiprocessing as m, time\npool = m.Pool(4)\n"
    "for _ in range(6): pool.map(sum, [range(10**7)] * 4); time.sleep(0.55)",
    "work, then sleep": "import time\nfor _ in range(4): sum(range(10**7)); time.sleep(0.2)",
    "logged steps": "import jobmeter\n"
    "for n in range(60):\n with jobmeter.step(n): sum(range(2 * 10**6))",
    "steps and a checkpoint": "import jobmeter, time\nfor n in range(40):\n"
    " with jobmeter.step(n): time.sleep(0.04)\n"
    "with jobmeter.phase('checkpoint_save'): time.sleep(0.05)",
}


def serial(bed: Bed) -> Iterator[Trial]:
    for name, script in SCRIPTS.items():
        yield Trial.of(name, bed.run("sh", "-c", script, around=BOTH_CPUS))
    package = {"PYTHONPATH": str(BUILD / "python")}
    for name, source in PYTHON.items():
        report = bed.run(sys.executable, "-c", source, around=BOTH_CPUS, env=package)
        yield Trial.of(f"Python: {name}", report)
    one_core = {"SLURM_JOB_ID": "1", "SLURM_CPUS_ON_NODE": "1"}
    yield Trial.of("one program on one allotted core", bed.run(*spin(2), env=one_core))


def message_passing(bed: Bed) -> Iterator[Trial]:
    for talk in ("allreduce", "barrier", "bcast", "alltoall", "halo"):
        ms, size = bed.random.choice((2, 10, 50)), bed.random.choice((8, 4096, 65536))
        job = ranks(bed, talk=talk, ms=ms, steps=1500 // ms, bytes=size)
        yield Trial.of(f"2 ranks, {talk} of {size} bytes every {ms} ms", bed.run(*pinned(*job)))
    kinds: dict[str, tuple[int, dict[str, object]]] = {
        "only small messages": (2, {"ms": 0, "steps": 400_000}),
        "only large messages": (2, {"ms": 0, "steps": 500, "bytes": 4_000_000, "talk": "halo"}),
        "one 3% late": (2, {"steps": 75, "late": 2, "extra": 0.03}),
        "a 5% delay that moves": (2, {"steps": 75, "moving": 1, "extra": 0.05}),
        "three long steps": (2, {"steps": 3, "ms": 600}),
        "alone": (1, {"steps": 75}),
        "on two cores": (3, {"steps": 50}),
        "on two cores, halo": (4, {"steps": 40, "talk": "halo"}),
        "as if on GPUs": (8, {"steps": 40, "ms": 40, "work": "sleep"}),
        "one handing out work": (5, {"steps": 40, "ms": 40, "work": "sleep", "talk": "master"}),
    }
    for name, (size, options) in kinds.items():
        report = bed.run(*mpirun(size, *ranks(bed, **options)), around=BOTH_CPUS)
        yield Trial.of(f"{size} ranks, {name}", report)
    for size, work in ((2, "spin"), (4, "spin"), (6, "sleep")):
        mpich = [need("mpirun.mpich"), "-np", str(size), ranks_program(bed, "mpich")]
        report = bed.run(*mpich, "steps=50", f"work={work}", around=BOTH_CPUS)
        yield Trial.of(f"{size} ranks of MPICH on two cores, that {work}", report)
    yield Trial.of("2 ranks without MPI", bed.run(*mpirun(2, *spin(1.5))))


def applications(bed: Bed) -> Iterator[Trial]:
    yield Trial.of("LAMMPS, serial", bed.run(*lammps(bed, 700)))
    yield Trial.of("LAMMPS, 2 free ranks", bed.run(*mpirun(2, *lammps(bed, 1500))))
    yield Trial.of("LAMMPS, 864 atoms", bed.run(*pinned(*lammps(bed, 6000, cells=6))))
    yield Trial.of("LAMMPS, 32,000 atoms", bed.run(*pinned(*lammps(bed, 200, cells=20))))
    yield Trial.of("DDP, small batches", bed.run(*ddp(batch=64, steps=800), flags=TORCH))
    yield Trial.of("DDP, a wide model", bed.run(*ddp(batch=64, width=1024), flags=TORCH))
    yield Trial.of("DDP, with no hooks", bed.run(*ddp(steps=50)))


def trials(bed: Bed) -> Iterator[Trial]:
    yield from bed.each(serial(bed), message_passing(bed), applications(bed))
