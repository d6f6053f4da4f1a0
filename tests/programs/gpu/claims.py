"""What each process asks of the stand-in GPUs: a file apiece, in the folder STAND_IN_GPU_CLAIMS."""

import json
import os
from pathlib import Path

MEMORY_BYTES = 80 << 30


def claim(**what):
    folder = Path(os.environ["STAND_IN_GPU_CLAIMS"])
    draft = folder / f"{os.getpid()}.draft"
    draft.write_text(json.dumps(what))
    draft.replace(draft.with_suffix(".json"))


def claims(folder=None):
    """{pid: claim} of the processes that are still there."""
    paths = Path(folder or os.environ["STAND_IN_GPU_CLAIMS"]).glob("*.json")
    return {int(p.stem): json.loads(p.read_text()) for p in paths if Path("/proc", p.stem).exists()}
