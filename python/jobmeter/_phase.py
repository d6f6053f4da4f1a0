"""Marks what a training job does between its steps."""

from __future__ import annotations

from os import getpid

from ._client import BEGIN, END, PHASES, logs_by_default, record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import TracebackType
    from typing import Any, TypeVar

    Function = TypeVar("Function", bound=Callable[..., Any])

_JOB, _CUSTOM = PHASES["job"], PHASES["custom"]

# Each name's phase, and whether the name says that it blocks.
_NAMES: dict[str, tuple[int, bool | None]] = {
    "job": (_JOB, None),
    "accelerator_init": (PHASES["accelerator_init"], None),
    "accelerator_initialization": (PHASES["accelerator_init"], None),
    "training_prep": (PHASES["training_prep"], None),
    "data_loading": (PHASES["data_loading"], None),
    "data_loading_sync": (PHASES["data_loading"], True),
    "data_loading_async": (PHASES["data_loading"], False),
    "checkpoint_save": (PHASES["checkpoint_save"], None),
    "checkpoint_restore": (PHASES["checkpoint_restore"], None),
    "custom": (_CUSTOM, None),
}


def _is_failure(error: BaseException | None) -> bool:
    if isinstance(error, SystemExit):
        return not (error.code is None or (isinstance(error.code, int) and error.code == 0))
    return error is not None and not isinstance(error, GeneratorExit)


class Phase:
    """What phase() returns. It may be used again, also within itself and by several threads."""

    def __init__(self, code: int, label: str | None, blocking: bool | None) -> None:
        self._code, self._label, self._blocking = code, label, blocking
        # Whoever logged a start logs its end: a process may learn its rank meanwhile, or fork.
        self._begun_by: list[int] = []

    def _record(self, kind: int, failed: bool = False) -> None:
        record(kind, phase=self._code, label=self._label, blocking=self._blocking, failed=failed)

    def __enter__(self) -> None:
        if logs_by_default():
            self._begun_by.append(getpid())
            self._record(BEGIN)

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
        /,
    ) -> None:
        try:
            begun_here = self._begun_by.pop() == getpid()
        except IndexError:
            return
        if begun_here:
            self._record(END, failed=self._code == _JOB and _is_failure(error))

    def __call__(self, function: Function) -> Function:
        from functools import wraps
        from inspect import iscoroutinefunction
        from typing import cast

        def call(*args: Any, **keywords: Any) -> Any:
            with self:
                return function(*args, **keywords)

        async def wait(*args: Any, **keywords: Any) -> Any:
            with self:
                return await function(*args, **keywords)

        return cast("Function", wraps(function)(wait if iscoroutinefunction(function) else call))


def phase(name: str, label: str | None = None, *, blocking: bool | None = None) -> Phase:
    """Marks a with block, or each call of a decorated function, as a phase of the job.

    The phases are job, accelerator_init, training_prep, data_loading, checkpoint_save,
    checkpoint_restore and custom, which `label` names. Any other name is a custom event of that
    name. `blocking=False` marks a data load that does not hold up the training loop.
    """
    # A subclass of str, such as a member of an enum, may print and hash as something else.
    text = str.__str__(name) if isinstance(name, str) else None
    if text not in _NAMES:
        return Phase(_CUSTOM, name if text is None else text, None)
    code, implied = _NAMES[text]
    return Phase(code, label, implied if blocking is None else blocking)
