"""Goodput for Lightning: `Trainer(callbacks=[JobmeterCallback()])`."""

from __future__ import annotations

import importlib
import sys
from typing import Any

from .torch import _log
from .torch._patch import watch
from .torch._trainer import TrainerLog, hook, pause

__all__ = ["JobmeterCallback"]

PACKAGES = ("lightning.pytorch", "pytorch_lightning")


def _bases() -> list[type]:
    """Lightning goes by two names, and a trainer takes only the callbacks of its own."""
    bases = []
    for name in [name for name in PACKAGES if name in sys.modules] or PACKAGES:
        try:
            bases.append(importlib.import_module(f"{name}.callbacks").Callback)
        except ModuleNotFoundError as error:
            if not name.startswith(error.name or "?"):
                raise
    if not bases:
        raise ModuleNotFoundError("jobmeter.lightning needs lightning", name="lightning")
    return bases


class JobmeterCallback(*_bases()):  # type: ignore[misc]
    """Logs steps, their total, checkpoint saves and restores, and validation, on rank 0."""

    def __init__(self) -> None:
        self._log = TrainerLog()

    @hook
    def setup(self, trainer: Any, pl_module: Any, stage: str) -> None:
        _watch_trainer(trainer)

    @hook
    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        # With manual optimization, global_step counts each optimizer and the estimate does not.
        automatic = pl_module.automatic_optimization
        total = trainer.estimated_stepping_batches if automatic else trainer.max_steps
        self._log.train_began(trainer.is_global_zero, total)

    @hook
    def on_train_batch_start(self, trainer: Any, *_: Any, **__: Any) -> None:
        self._log.step_began(trainer.global_step)

    @hook
    def on_train_batch_end(self, *_: Any, **__: Any) -> None:
        self._log.step_ended()

    @hook
    def on_validation_start(self, *_: Any) -> None:
        _log.pause_began(_log.CUSTOM)

    @hook
    def on_validation_end(self, *_: Any) -> None:
        _log.pause_ended(_log.CUSTOM)

    on_test_start, on_test_end = on_validation_start, on_validation_end

    @hook
    def on_exception(self, *_: Any) -> None:
        _log.pause_ended(_log.CUSTOM)


def _has_callback(trainer: Any) -> bool:
    return any(isinstance(callback, JobmeterCallback) for callback in trainer.callbacks)


def _watch_trainer(trainer: Any) -> None:
    """Callbacks are not told when a save ends, nor when a restore starts."""

    def is_resume(args: tuple[Any, ...], keywords: dict[str, Any]) -> bool:
        return _has_callback(args[0].trainer) and any(
            (*args[1:2], keywords.get("checkpoint_path"), args[0]._loaded_checkpoint)
        )

    saves = pause(_log.SAVE, lambda args, _: _has_callback(args[0]))
    watch(type(trainer), "save_checkpoint", saves)
    connector = type(getattr(trainer, "_checkpoint_connector", None))
    for name in ("_restore_modules_and_callbacks", "restore_training_state"):
        watch(connector, name, pause(_log.RESTORE, is_resume))


def _add_to(trainer: Any) -> None:
    if not _has_callback(trainer):
        trainer.callbacks.insert(0, JobmeterCallback())
