"""Tells a validation loop between two steps from the start of the next step.

A step may itself begin with a forward that needs no gradient, as a teacher's does. So it takes
more: a pass over a DataLoader of its own, or a model put into eval mode and back.
"""

from __future__ import annotations


class Evaluation:
    def __init__(self) -> None:
        self.inferred = False  # A forward ran without gradients, or in eval mode.
        self._switched: dict[int, float] = {}  # When each module was put into eval mode.
        self._passes: dict[int, float] = {}  # When each iterator over a DataLoader was made.
        self._span: tuple[float, float] | None = None

    def pass_began(self, iterator: int, start: float) -> None:
        if len(self._passes) > 64:
            self._passes.clear()
        self._passes[iterator] = start
        self.inferred = False

    def fetched_again(self, iterator: int, end: float, presumed: bool) -> bool:
        """Whether the fetch shows an evaluation. `presumed`: forwards are unseen, but likely."""
        start = self._passes.get(iterator)
        return start is not None and (self.inferred or presumed) and self._extend(start, end)

    @property
    def in_eval_mode(self) -> bool:
        return bool(self._switched)

    def eval_mode(self, module: int, now: float) -> None:
        self._switched.setdefault(module, now)

    def train_mode(self, module: int, now: float, presumed: bool) -> bool:
        start = self._switched.pop(module, None)
        return start is not None and (self.inferred or presumed) and self._extend(start, now)

    def _extend(self, start: float, end: float) -> bool:
        self._span = (min(start, self._span[0]) if self._span else start, end)
        return True

    def take(self) -> tuple[float, float] | None:
        span, self._span = self._span, None
        if span:
            for starts in (self._switched, self._passes):
                starts.update(dict.fromkeys(starts, span[1]))
        return span

    def forget(self) -> None:
        """A step has begun."""
        self.inferred = False
        self._switched.clear()
        self._passes.clear()
