"""Two Gloo ranks dump their flight recorders: once in step, and once after rank 1 stayed away."""

import contextlib
import os
from datetime import timedelta
from pathlib import Path

os.environ["TORCH_FR_BUFFER_SIZE"] = "100"

import torch
import torch.distributed as dist
from torch._C import _distributed_c10d as c10d

child = os.fork()
rank = int(child == 0)


def dump(name):
    for form, content in ("pickle", c10d._dump_fr_trace()), ("json", c10d._dump_fr_trace_json()):
        Path(f"{name}-{form}").mkdir(exist_ok=True)
        Path(f"{name}-{form}/trace_{rank}").write_bytes(content)


def settle():
    """Gloo retires an entry just after it wakes the caller."""
    while b'"retired":false' in c10d._dump_fr_trace_json():
        os.sched_yield()


dist.init_process_group("gloo", rank=rank, world_size=2)
pair = dist.new_group([0, 1])
for _ in range(3):
    dist.all_reduce(torch.ones(4))
    dist.broadcast(torch.ones(2), 0, group=pair)
settle()
dump("healthy")
store = dist.distributed_c10d._get_default_store()
if rank == 0:
    options = dist.AllreduceOptions()
    options.timeout = timedelta(seconds=0.2)
    with contextlib.suppress(RuntimeError):
        dist.group.WORLD.allreduce([torch.ones(4)], options).wait()
    settle()
    store.set("timed-out", "")
store.wait(["timed-out"])
dump("timed-out")
os._exit(os.waitpid(child, 0)[1] != 0 if child else 0)
