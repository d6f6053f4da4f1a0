"""loader.py SECONDS WORKERS: trains in PyTorch, on batches that each take so long to read."""

import importlib
import sys
import time
from typing import Any

torch = importlib.import_module("torch")
torch.set_num_threads(1)


class Batches:
    def __len__(self) -> int:
        return 80

    def __getitem__(self, index: int) -> Any:
        time.sleep(float(sys.argv[1]))
        return torch.ones(8, 8)


model = torch.nn.Linear(8, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
for batch in torch.utils.data.DataLoader(Batches(), None, num_workers=int(sys.argv[2])):
    optimizer.zero_grad()
    model(batch).square().mean().backward()
    time.sleep(0.04)  # As for a GPU.
    optimizer.step()
