"""Watches another library's functions without changing what they do."""

from __future__ import annotations

import contextlib
import functools
import importlib
import inspect
import os
import sys
import threading
from collections.abc import Callable
from types import ModuleType
from typing import Any

# Gets the call's arguments. What it returns, if not None, is called afterwards with the result.
Probe = Callable[[tuple[Any, ...], dict[str, Any]], "Callable[[Any], object] | None"]

FAILED = object()  # In place of the result of a call that raised.

_watched: set[tuple[int, str]] = set()
_warned = False


def _guarded(function: Callable[..., Any], *args: Any) -> Any:
    global _warned
    try:
        return function(*args)
    except Exception as error:
        # The job's signal handlers run inside ours too, and what they raise is the job's.
        if _raised_by_signal_handler(error):
            raise
        if not _warned:
            _warned = True
            with contextlib.suppress(OSError):
                text = f"jobmeter: some of PyTorch's time is not measured: {error!r}\n"
                os.write(2, text.encode(errors="replace"))
        return None


def _raised_by_signal_handler(error: Exception) -> bool:
    import signal
    import traceback

    handlers = (signal.getsignal(number) for number in signal.valid_signals())
    codes = {getattr(getattr(each, "func", each), "__code__", None) for each in handlers}
    return any(frame.f_code in codes for frame, _ in traceback.walk_tb(error.__traceback__))


def _never() -> bool:
    return False


# allow_for_compiler() replaces both.
_call = _guarded
_is_compiling = _never


def guarded(function: Callable[..., Any], *args: Any) -> Any:
    """Calls our own code. An error in it gives None and, the first time, a warning."""
    return _call(function, *args)


def is_compiling() -> bool:
    return _is_compiling()


def _wrap(original: Callable[..., Any], probe: Probe, traceable: bool) -> Callable[..., Any]:
    def watched(*args: Any, **keywords: Any) -> Any:
        if traceable and _is_compiling():
            return original(*args, **keywords)
        leave = _call(probe, args, keywords)
        if leave is None:
            return original(*args, **keywords)
        result = FAILED
        try:
            result = original(*args, **keywords)
            return result
        finally:
            _call(leave, result)

    return watched


def allow_for_tracing(torch: Any) -> None:
    """torch.export and others trace a model, and our hooks with it, without torch.compile."""
    global _is_compiling
    _is_compiling = getattr(getattr(torch, "compiler", None), "is_compiling", _is_compiling)


def allow_for_compiler(torch: Any, *hooks: Callable[..., Any]) -> None:
    """Keeps torch.compile out of our code. Costs time on each call, so it waits for a compile."""
    global _call, _is_compiling
    importlib.import_module("torch._dynamo")
    _is_compiling = getattr(torch.compiler, "is_compiling", None) or torch._dynamo.is_compiling
    _call = torch._dynamo.disable(_guarded)
    hide_from_compiler(_wrap(_never, lambda *_: None, False), guarded, *hooks)


def hide_from_compiler(*functions: Callable[..., Any]) -> None:
    """Code that a compiled function calls outside its graph would be compiled in its turn."""
    for function in functions:
        sys.modules["torch._dynamo.eval_frame"].skip_code(function.__code__)


def watch(owner: Any, name: str, probe: Probe, *aliases: Any, traceable: bool = False) -> None:
    """Wraps a function of a module or class, if it has one, and the same one in `aliases`.

    A traceable function is one that a compiled graph can hold. There it goes unwatched.
    """
    original = getattr(owner, name, None)
    if not callable(original) or (id(owner), name) in _watched:
        return
    _watched.add((id(owner), name))
    wrapper = functools.wraps(original)(_wrap(original, probe, traceable))
    # inspect.getfullargspec does not follow __wrapped__. A built-in function may have no signature.
    with contextlib.suppress(TypeError, ValueError):
        vars(wrapper)["__signature__"] = inspect.signature(original)
    if isinstance(owner, ModuleType):
        wrapper.__module__ = owner.__name__  # Where pickle will look for it.
        _copy_script_builtin(original, wrapper)
    for place in (owner, *aliases):
        if place is owner or getattr(place, name, None) is original:
            setattr(place, name, wrapper)


def _copy_script_builtin(original: Callable[..., Any], wrapper: Callable[..., Any]) -> None:
    """TorchScript knows its built-in functions, such as torch.save, by their identity."""
    builtins = sys.modules.get("torch.jit._builtins")
    if builtins and (operator := builtins._find_builtin(original)):
        builtins._register_builtin(wrapper, operator)


class _Loader:
    def __init__(self, spec: Any, action: Callable[[Any], None]) -> None:
        self._spec, self._loader, self._action = spec, spec.loader, action

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._spec.loader = self._loader
        self._loader.exec_module(module)
        guarded(self._action, module)


class _Finder(threading.local):
    actions: dict[str, Callable[[Any], None]] = {}
    searching = False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self.actions or self.searching:
            return None
        self.searching = True
        try:
            for finder in sys.meta_path:
                spec: Any = (
                    finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
                )
                if spec is not None:
                    if hasattr(spec.loader, "exec_module"):
                        spec.loader = _Loader(spec, self.actions[name])
                    return spec
            return None
        finally:
            self.searching = False


def when_imported(name: str, action: Callable[[Any], None]) -> None:
    """Calls `action` with the module once the program has imported it, if it ever does."""
    module = sys.modules.get(name)
    if module is None:
        if not _Finder.actions:
            sys.meta_path.insert(0, _Finder())
        _Finder.actions[name] = action
    elif getattr(module.__spec__, "_initializing", False):
        _when_finished(module, action)
    else:
        guarded(action, module)


def _when_finished(module: ModuleType, action: Callable[[Any], None]) -> None:
    """A module that imports torch is still running at install(). Its spec is told when it ends."""
    spec: Any = module.__spec__
    plain = type(spec)

    def set_attribute(self: Any, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)
        if name == "_initializing" and not value:
            object.__setattr__(self, "__class__", plain)
            if sys.modules.get(self.name) is module:
                guarded(action, module)

    spec.__class__ = type(plain.__name__, (plain,), {"__setattr__": set_attribute})
