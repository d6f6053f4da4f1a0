"""Small requests and waits for a disk, with and without the I/O wrapper, and look-alikes."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator

from harness import compile_program

from causes import Bed, Json, Trial, wall
from causes._jobs import lammps, mpirun

IO = ["-e", "io"]
MB = 1 << 20
CPU_SECONDS = 1.0
# It writes past the cache, so that the disk is never idle.
DISK_HOG = """import mmap, os, sys
fd, data = os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT | os.O_DIRECT), mmap.mmap(-1, 32 << 20)
while True: os.pwrite(fd, data, 0)"""


class Files:
    def __init__(self, bed: Bed) -> None:
        self.bed, self.folder = bed, bed.disk_folder()
        self.program = compile_program(bed.folder, "files.c")

    def command(self, kind: str, calls: int, size: int, cpu: float = CPU_SECONDS) -> list[str]:
        return list(map(str, (self.program, self.folder, kind, cpu, calls, size)))

    def run(self, kind: str, calls: int, size: int, flags: list[str]) -> Json:
        return self.bed.run(*self.command(kind, calls, size), flags=flags)

    def calls_for(self, kind: str, size: int) -> int:
        """As many as take a second or so on this machine."""
        calls = 20
        while (seconds := self.seconds_of(kind, calls, size)) < 0.15:
            calls *= 5
        return round(calls * self.bed.random.uniform(1.1, 1.6) / seconds)

    def seconds_of(self, kind: str, calls: int, size: int) -> float:
        report = self.bed.run(*self.command(kind, calls, size, 0))
        return wall(report) - float(report["time"].get("cpu_wait", 0))


def label(name: str, flags: list[str]) -> str:
    return name + (", with -e io" if flags else "")


def faults(files: Files) -> Iterator[Trial]:
    """The clean job computes as long, and has the same data in large requests or none at all."""
    idle = files.run("write", 20, MB, IO)
    yield Trial.of("20 large writes", idle)
    kinds = [
        ("small_io", "write", files.bed.random.randrange(4, 200), ([], IO)),
        ("small_io", "flush", files.bed.random.randrange(4, 80), ([], IO)),
        ("small_io", "read", files.bed.random.randrange(4, 200), (IO,)),
        ("small_io", "open", files.bed.random.randrange(100, 3000), (IO,)),
        ("small_io", "sync", files.bed.random.randrange(20, 500), ([], IO)),
        ("io_bound", "sync", files.bed.random.randrange(1, 8) * MB, ([], IO)),
        ("io_bound", "sync", MB // 8, ([], IO)),
    ]
    for cause, kind, size, ways in kinds:
        calls = files.calls_for(kind, size)
        for flags in ways:
            clean = idle
            if kind == "flush":
                clean = files.run("print", calls, size, flags)
            elif kind != "sync":
                large = "read" if kind == "read" else "write"
                clean = files.run(large, calls * size // MB, MB, flags)
            name = label(f"{calls:,} times {kind} of {size:,} bytes", flags)
            report = files.run(kind, calls, size, flags)
            yield Trial.of(name, report, cause, clean=clean, scope="storage")


def neighbour(files: Files) -> Iterator[Trial]:
    command = files.command("sync", 400, 65536, 2)
    clean = files.bed.run(*command)
    yield Trial.of("a few small syncs", clean)
    with files.bed.beside(sys.executable, "-Sc", DISK_HOG, files.folder / "hog") as hog:
        time.sleep(0.3)
        report = files.bed.run(*command)
    yield Trial.of("another process has the disk", report, "io_bound", clean=clean, pid=hog.pid)


def molecules(files: Files) -> Iterator[Trial]:
    command = mpirun(2, *lammps(files.bed, 1500))
    yield Trial.of("LAMMPS, with -e io", files.bed.run(*command, flags=IO))


def look_alikes(files: Files) -> Iterator[Trial]:
    for flags in ([], IO):
        yield Trial.of(label("small writes to a pipe", flags), files.run("pipe", 10**6, 16, flags))
        yield Trial.of(label("buffered lines", flags), files.run("print", 10**6, 8, flags))
        yield Trial.of(label("a flushed log", flags), files.run("flush", 5000, 80, flags))
        yield Trial.of(label("syncs in the background", flags), files.run("behind", 0, MB, flags))


def trials(bed: Bed) -> Iterator[Trial]:
    files = Files(bed)
    yield from bed.each(faults(files), neighbour(files), molecules(files), look_alikes(files))
