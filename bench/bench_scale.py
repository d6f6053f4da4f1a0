"""Up to 10,000 simulated nodes, which run the tree's real code on a made-up network and clock."""

from __future__ import annotations

import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness import BUILD, ROOT, Result, compile_program

SIZES = (100, 1_000, 10_000)


def run(scratch: Path) -> Iterator[Result]:
    support = [str(ROOT / "tests" / "support" / name) for name in ("tree_sim.c", "sim_clock.c")]
    libraries = [f"-ljm_{layer}" for layer in ("tree", "metrics", "base")]
    flags = [*support, f"-I{ROOT}/src", f"-L{BUILD}", *libraries, "-lm"]
    program = compile_program(scratch, "tree_scale.c", *flags)
    for nodes in SIZES:
        output = subprocess.check_output([program, str(nodes)], text=True)
        cpu, received, sent, healing, exact = map(float, output.split())
        if not exact:
            raise SystemExit(f"bench: the root of {nodes} nodes was not exact after losing 5%")
        traffic = f"{received / 1e3:.0f} kB/s in, {sent / 1e3:.1f} kB/s out"
        yield Result(f"the root of {nodes:,} nodes ({traffic})", cpu * 100, "one core", 100, "%", 1)
        yield Result("healed after losing 5%, and exact", healing, "the goal", 5, "s", 1)
