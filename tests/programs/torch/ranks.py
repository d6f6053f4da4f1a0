"""Two gloo ranks, of which rank 1 is slow. Saves after 4 steps, and the first time dies in step 6.

`ranks.py ddp|zero|manual`. Each rank appends its steps, as it timed them itself, to steps.RANK.
"""

import json
import os
import signal
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist

SLOW_SECONDS = 0.15

kind = sys.argv[1]
rank = int(os.environ["RANK"])
# Keys in the agent's store outlive a restart, so each attempt meets in a file of its own.
resumed = Path("checkpoint.pt").exists()
dist.init_process_group("gloo", f"file://{Path.cwd()}/meet.{resumed}", rank=rank, world_size=2)
torch.manual_seed(0)
model = network = torch.nn.Linear(8, 1)
if kind != "manual":
    model = torch.nn.parallel.DistributedDataParallel(network)
if kind == "zero":
    from torch.distributed.optim import ZeroRedundancyOptimizer

    optimizer = ZeroRedundancyOptimizer(model.parameters(), torch.optim.SGD, lr=0.1)
else:
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
if resumed:
    network.load_state_dict(torch.load("checkpoint.pt"))

for step in range(4 if resumed else 0, 10):
    torch.manual_seed(2 * step + rank)
    loss = model(torch.randn(4, 8)).square().mean()
    if step == 6 and not resumed:
        Path(f"dying.{rank}").touch()
        while not Path(f"dying.{1 - rank}").exists():
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGKILL)
    began = time.monotonic()
    time.sleep(SLOW_SECONDS * rank)
    slept = time.monotonic() - began
    optimizer.zero_grad()
    loss.backward()
    if kind == "manual":
        dist.all_reduce(network.weight.grad, async_op=True).wait()
        dist.all_reduce(network.bias.grad)
    optimizer.step()
    blocked = time.monotonic() - began - slept
    with open(f"steps.{rank}", "a") as file:
        print(json.dumps({"loss": loss.item(), "slept": slept, "blocked": blocked}), file=file)
    if step == 3 and rank == 0:
        torch.save(network.state_dict(), "checkpoint.pt")
dist.destroy_process_group()
time.sleep(0.1)  # Gloo aborts a process that exits while its threads still hold tensors.
