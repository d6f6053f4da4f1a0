"""Trains a small model on each rank that torchrun started. One rank may get longer batches."""

import argparse
import importlib
import random
import time

torch = importlib.import_module("torch")
dist = torch.distributed

parser = argparse.ArgumentParser()
parser.add_argument("--steps", type=int, default=100)
parser.add_argument("--batch", type=int, default=2048)
parser.add_argument("--width", type=int, default=256)
parser.add_argument("--late", type=int, help="a rank; -1 draws one for each step")
parser.add_argument("--extra", type=float, default=0, help="how much longer its batches are")
parser.add_argument("--even", action="store_true", help="share the extra among the ranks")
args = parser.parse_args()

torch.set_num_threads(1)
dist.init_process_group("gloo")
rank, size = dist.get_rank(), dist.get_world_size()
layers = [torch.nn.Linear(args.width, args.width) for _ in range(3)]
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Sequential(*layers))
optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
data = torch.randn(int(args.batch * (1 + args.extra)), args.width)
draws = random.Random(1)
for _ in range(args.steps):
    late = draws.randrange(size) if args.late == -1 else args.late
    extra = args.extra / size if args.even else args.extra * (late == rank)
    optimizer.zero_grad()
    model(data[: int(args.batch * (1 + extra))]).square().mean().backward()
    optimizer.step()
dist.destroy_process_group()
time.sleep(0.1)  # Gloo aborts a process that exits while its threads still hold tensors.
