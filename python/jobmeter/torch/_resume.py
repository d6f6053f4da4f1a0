"""Works out at which step training goes on, from what the program restored."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from numbers import Real
from typing import Any

import torch  # type: ignore[import-not-found, unused-ignore]

from ._memory import Memory

# The more specific first.
STEP_KEYS = (
    "global_step",
    "global_steps",
    "completed_steps",
    "num_updates",
    "optimizer_step",
    "train_step",
    "current_step",
    "step",
    "iteration",
    "iter_num",
    "iter",
    "steps",
)
MAX_DEPTH = 3
MAX_ITEMS = 64


def _count(value: Any) -> int | None:
    if isinstance(value, torch.Tensor):
        # Reading a device's tensor would wait for the device.
        on_host = type(value) is torch.Tensor and value.device.type == "cpu"
        value = value.item() if on_host and value.numel() == 1 else None
    if isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) < 2**53:
        return int(float(value)) if float(value).is_integer() else None
    return None


def _parts(content: Any) -> Iterator[Any]:
    """The content and what it holds, the outermost first. Looks at a bounded part."""
    level = [content]
    for _ in range(MAX_DEPTH):
        yield from level
        inner: list[Any] = []
        for part in level:
            if isinstance(part, dict) and "param_groups" not in part:
                inner += islice(dict.values(part), MAX_ITEMS)
            elif type(part) in (list, tuple):
                inner += part[:MAX_ITEMS]
        level = inner[: MAX_ITEMS * 4]


def step_key(content: Any) -> int | None:
    """Only at the top, or one level down: further in, such a key is someone else's."""
    tops = [content] if isinstance(content, dict) else []
    tops += [
        part
        for top in tops
        for key, part in islice(dict.items(top), MAX_ITEMS)
        if isinstance(part, dict) and isinstance(key, str) and not _is_settings(key)
    ]
    found = (_count(dict.get(part, key)) for part in tops for key in STEP_KEYS)
    return next((step for step in found if step is not None), None)


def _is_settings(key: str) -> bool:
    return any(word in key.lower() for word in ("arg", "conf", "cfg", "param", "opt", "sched"))


def looks_like_checkpoint(content: Any) -> bool:
    """As opposed to a file of samples."""
    for part in _parts(content):
        if isinstance(part, (torch.nn.Module, torch.nn.Parameter, torch.optim.Optimizer)):
            return True
        if isinstance(part, dict) and _is_state(part):
            return True
    return step_key(content) is not None


def _is_state(part: dict[Any, Any]) -> bool:
    if "_metadata" in getattr(part, "__dict__", ()) or "param_groups" in part:
        return True
    keys = (key for key in islice(part, MAX_ITEMS) if isinstance(key, str))
    return any(key.endswith((".weight", ".bias")) or key in ("bias", "last_epoch") for key in keys)


def optimizer_step(state: Any) -> int | None:
    """A parameter that had no gradient in some steps counts fewer, so the highest is right."""
    entries = state.get("state") if isinstance(state, dict) else None
    if not isinstance(entries, dict):
        return None
    holders = [*entries.values(), *state.get("param_groups", ())]
    counts = (_count(each.get("step")) for each in holders if isinstance(each, dict))
    return max((count for count in counts if count is not None), default=None)


class Restored:
    """What was restored since the last step."""

    def __init__(self) -> None:
        self.files: list[str] = []  # Their keys in the memory.
        self.keys: list[int] = []  # Their step-like entries.
        self.module_loads = 0
        self.training_state = False  # An optimizer's or a scheduler's: weights may be pretrained.
        self.optimizer_steps: list[int] = []
        self.schedulers: list[tuple[Any, int]] = []
        self._file_has_optimizer = False

    def take_file(self, keys: list[str], content: Any) -> None:
        self.files += keys
        self._file_has_optimizer |= any(
            isinstance(part, dict) and "param_groups" in part for part in _parts(content)
        )
        if (step := step_key(content)) is not None:
            self.keys.append(step)

    def take_optimizer(self, state: Any) -> None:
        # Accelerate moves a new optimizer to its device by loading its own, empty state.
        has_state = isinstance(state, dict) and bool(state.get("state"))
        self.training_state |= has_state or self._file_has_optimizer
        if (step := optimizer_step(state)) is not None:
            self.optimizer_steps.append(step)

    def take_scheduler(self, scheduler: Any) -> None:
        self.training_state = True
        if (count := _count(getattr(scheduler, "last_epoch", None))) is not None:
            self.schedulers.append((scheduler, count))

    def next_step(self, memory: Memory, steps_since: int) -> int | None:
        """The number of the first step after the restore, or None if nothing shows it."""
        memory.read()
        trained_before = memory.fresh_loads is not None
        if not trained_before and not self.training_state and not self.keys:
            return 0
        known = [step for key in self.files if (step := memory.steps.get(key)) is not None]
        # A file known at step 0 is what the job began with, and each attempt may load it again.
        if any(known):
            return max(known)
        if self.optimizer_steps:
            return max(self.optimizer_steps)
        strangers = [key for key in self.files if memory.steps.get(key) != 0]
        if trained_before and not strangers and not self.training_state:
            return 0 if self.module_loads <= (memory.fresh_loads or 0) else None
        if known and not strangers:
            return 0
        if self.keys:
            # A key is either the last step done or the next to do. A scheduler tells which.
            key = self.keys[-1]
            return key + any(count == key + 1 for _, count in self.schedulers)
        for scheduler, count in self.schedulers:
            # It counts epochs, unless it has kept pace with the steps.
            if steps_since > 0 and scheduler.last_epoch == count + steps_since:
                return count
        return None
