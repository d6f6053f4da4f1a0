"""Plain PyTorch that saves checkpoints, crashes and resumes. It knows nothing of jobmeter.

    jobmeter run -j demo -e torch -- python train.py --crash-at 70
    jobmeter run -j demo -e torch -- python train.py

The first command is killed in step 70. The second resumes from the checkpoint of step 50, and its
report covers both. For two ranks, delete checkpoint.pt, choose another id, and put
`torchrun --nproc-per-node 2` in place of `python`.
"""

import argparse
import os
import signal
import time
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

BATCH = 256


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=150)
    parser.add_argument("--save-every", type=int, default=50, metavar="STEPS")
    parser.add_argument("--checkpoint", type=Path, default=Path("checkpoint.pt"))
    parser.add_argument("--crash-at", type=int, metavar="STEP", help="die of SIGKILL in this step")
    parser.add_argument("--width", type=int, default=1024, help="of the hidden layers")
    return parser.parse_args()


def batches(first_step, steps, rank):
    """The same batch for the same step, wherever training starts."""
    random = torch.Generator().manual_seed(rank)
    inputs = torch.randn(16 * BATCH, 32, generator=random)
    samples = TensorDataset(inputs, inputs.sin().sum(dim=1, keepdim=True))
    order = [range(step % 16 * BATCH, (step % 16 + 1) * BATCH) for step in range(first_step, steps)]
    return DataLoader(samples, batch_sampler=order)


def save(path, content):
    """By way of a draft, so that a crash leaves the checkpoint before."""
    draft = path.with_suffix(".draft")
    torch.save(content, draft)
    draft.replace(path)


def main():
    args = parse_arguments()
    rank = int(os.environ.get("RANK", 0))
    torch.manual_seed(0)
    network = nn.Sequential(
        nn.Linear(32, args.width),
        nn.GELU(),
        nn.Linear(args.width, args.width),
        nn.GELU(),
        nn.Linear(args.width, 1),
    )
    model = network
    if "RANK" in os.environ:
        dist.init_process_group("gloo")
        model = nn.parallel.DistributedDataParallel(network)
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-3)

    first_step = 0
    if args.checkpoint.exists():
        checkpoint = torch.load(args.checkpoint)
        network.load_state_dict(checkpoint["model"])
        optimizer.load_state_dict(checkpoint["optimizer"])
        first_step = checkpoint["step"]

    for step, (inputs, targets) in enumerate(batches(first_step, args.steps, rank), first_step):
        loss = nn.functional.mse_loss(model(inputs), targets)
        if step == args.crash_at:
            os.kill(os.getpid(), signal.SIGKILL)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if rank == 0 and step % 10 == 0:
            print(f"step {step} loss {loss.item()}", flush=True)
        if rank == 0 and (step + 1) % args.save_every == 0:
            state = {"model": network.state_dict(), "optimizer": optimizer.state_dict()}
            save(args.checkpoint, state | {"step": step + 1})

    if dist.is_initialized():
        dist.destroy_process_group()
        time.sleep(0.1)  # Gloo aborts a process that exits while its threads still hold tensors.


if __name__ == "__main__":
    main()
