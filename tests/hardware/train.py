"""train.py DEVICE STEPS trains without ever waiting for the device, and prints how many seconds the
steps really took. On CUDA the host is then far ahead, so only the device's own clock can tell."""

import sys
import time

import torch

device, steps = torch.device(sys.argv[1]), int(sys.argv[2])
width = 4096 if device.type == "cuda" else 192
model = torch.nn.Sequential(*(torch.nn.Linear(width, width) for _ in range(4))).to(device)
optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
batch = torch.randn(width, width, device=device)
finish = torch.cuda.synchronize if device.type == "cuda" else lambda: None
(batch @ batch).sum().item()  # Loads the libraries.

start = time.monotonic()
for _ in range(steps):
    optimizer.zero_grad()
    model(batch).square().mean().backward()
    optimizer.step()
finish()
print(time.monotonic() - start)
