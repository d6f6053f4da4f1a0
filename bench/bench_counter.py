"""jobmeter_counter_add beside PCP's mmv_inc and a plain add behind a library call."""

from __future__ import annotations

import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness import BUILD, ROOT, Result, compile_program, environment

# What is timed, its name in the program's output, the yardstick, its name, and the goal.
COMPARISONS = [
    ("counter add", "jobmeter", "PCP's mmv_inc", "mmv", 1.0),
    ("counter add", "jobmeter", "a plain add behind a library call", "plain", 1.3),
    # The yardstick keeps the second CPU as busy, since the two may share a core. "No slower" allows
    # 5%, by which two timings of the same loop differ.
    (
        "two threads on one counter",
        "jobmeter_shared",
        "one thread, beside another that makes plain adds",
        "jobmeter_beside_plain",
        1.05,
    ),
    ("two threads on one counter", "jobmeter_shared", "two in mmv_inc", "mmv_shared", 1.0),
]


def run(scratch: Path) -> Iterator[Result]:
    plain = compile_program(scratch, "counter_plain.c", "-shared", "-fPIC")
    ours = [f"-I{ROOT}/include", f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-ljobmeter"]
    flags = ["-falign-loops=32", str(plain), *ours, "-lpcp_mmv"]
    program = compile_program(scratch, "counter.c", *flags)

    env = environment(scratch) | {"PCP_TMP_DIR": str(scratch), "JOBMETER_PART": ""}
    runtime = Path(env["JOBMETER_RUNTIME_DIR"])
    runtime.mkdir()
    (scratch / "mmv").mkdir()
    output = subprocess.check_output([program, scratch / "plain"], env=env, text=True)
    if not any(runtime.glob("*.segment")):
        raise SystemExit("bench: the counter was not in shared memory")

    ns = {name: float(value) for name, value in map(str.split, output.splitlines())}
    for what, timed, yardstick, other, limit in COMPARISONS:
        if timed in ns and other in ns:
            yield Result(what, ns[timed], yardstick, ns[other], "ns", limit)
        else:
            print(f"  {what}: not measured, for lack of free CPUs")
