"""Goodput for the Hugging Face Trainer: `Trainer(..., callbacks=[JobmeterCallback()])`."""

from __future__ import annotations

from typing import Any

from transformers import Trainer, TrainerCallback  # type: ignore[import-not-found, unused-ignore]

from .torch import _log
from .torch._patch import guarded, watch
from .torch._trainer import TrainerLog, hook, pause

__all__ = ["JobmeterCallback"]


class JobmeterCallback(TrainerCallback):  # type: ignore[misc, unused-ignore]
    """Logs steps, their total, checkpoint saves and restores, and evaluations, on rank 0."""

    def __init__(self) -> None:
        self._log = TrainerLog()
        guarded(_watch_trainer)

    @hook
    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._log.train_began(state.is_world_process_zero, state.max_steps)

    @hook
    def on_step_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._log.step_began(state.global_step)

    @hook
    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._log.step_ended()


def _has_callback(trainer: Any) -> bool:
    callbacks = getattr(getattr(trainer, "callback_handler", None), "callbacks", ())
    return any(isinstance(callback, JobmeterCallback) for callback in callbacks)


def _watch_trainer() -> None:
    """Callbacks are not told when these start, nor of a restore at all."""

    def is_ours(args: tuple[Any, ...], keywords: dict[str, Any]) -> bool:
        return _has_callback(args[0])

    def is_resume(args: tuple[Any, ...], keywords: dict[str, Any]) -> bool:
        return is_ours(args, keywords) and any((*args[1:2], *keywords.values()))

    for name in ("_save_checkpoint", "save_model"):
        watch(Trainer, name, pause(_log.SAVE, is_ours))
    for name in ("_load_from_checkpoint", "_load_optimizer_and_scheduler"):
        watch(Trainer, name, pause(_log.RESTORE, is_resume))
    watch(Trainer, "_load_best_model", pause(_log.RESTORE, is_ours))
    for name in ("_evaluate", "evaluate"):
        watch(Trainer, name, pause(_log.CUSTOM, is_ours))


def _add_to(trainer: Any) -> None:
    if not _has_callback(trainer):
        trainer.add_callback(JobmeterCallback())
