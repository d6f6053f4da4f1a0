"""The places in PyTorch that tell the tracker what the program is doing."""

from __future__ import annotations

import importlib
import os
import sys
from typing import Any

import torch  # type: ignore[import-not-found, unused-ignore]

from . import _log, _memory, _patch
from ._patch import FAILED, guarded, watch, when_imported
from ._tracker import Leave, Tracker

Args = tuple[Any, ...]
Keywords = dict[str, Any]

COLLECTIVES = """
    all_gather all_gather_coalesced all_gather_into_tensor all_gather_object all_gather_single
    all_reduce all_reduce_coalesced all_to_all all_to_all_single barrier broadcast
    broadcast_object_list gather gather_object monitored_barrier recv recv_object_list reduce
    reduce_scatter reduce_scatter_single reduce_scatter_tensor scatter scatter_object_list send
    send_object_list _broadcast_coalesced
""".split()  # noqa: SIM905

FORWARD_HOOK_KEY = "jobmeter"

_tracker: Tracker
_attached = False
_compiles = False
_has_ddp = False


def _argument(args: Args, keywords: Keywords, index: int, *names: str) -> Any:
    if index < len(args):
        return args[index]
    return next((keywords[name] for name in names if name in keywords), None)


# Steps


def _before_forward(module: Any, inputs: Any) -> None:
    if not _patch.is_compiling():
        guarded(_tracker.forward, module)


def _watch_forward(wanted: bool) -> bool:
    """A global hook slows every module's call, so it stays only until a step's first forward."""
    hooks = getattr(torch.nn.modules.module, "_global_forward_pre_hooks", None)
    if hooks is None:
        return False
    if wanted and not _compiles:
        hooks[FORWARD_HOOK_KEY] = _before_forward
        return True
    hooks.pop(FORWARD_HOOK_KEY, None)
    return False


def _before_optimizer(optimizer: Any, args: Any, keywords: Any) -> None:
    guarded(_tracker.before_optimizer, optimizer)


def _after_optimizer(optimizer: Any, args: Any, keywords: Any) -> None:
    guarded(_tracker.after_optimizer, optimizer)


def _optimizer_made(args: Args, keywords: Keywords) -> Leave:
    return lambda result: None if result is FAILED else _tracker.optimizer_made(args[0])


def _scaled_step(args: Args, keywords: Keywords) -> Leave:
    """A step that GradScaler skips is a step to the program's own count."""
    optimizer = _argument(args, keywords, 1, "optimizer")
    _tracker.before_optimizer(optimizer)
    return lambda result: None if result is FAILED else _tracker.after_optimizer(optimizer)


def _compile(args: Args, keywords: Keywords) -> None:
    global _compiles
    if not _compiles:
        # The compiler warns of global hooks, and compiles again when they change.
        _compiles = True
        _watch_forward(False)
        _patch.allow_for_compiler(torch, _before_optimizer, _after_optimizer)
    _tracker.set_up()


def _export(args: Args, keywords: Keywords) -> Leave | None:
    """A strict export fails while there is any global hook."""
    if FORWARD_HOOK_KEY not in getattr(torch.nn.modules.module, "_global_forward_pre_hooks", ()):
        return None
    _watch_forward(False)
    return lambda _: _watch_forward(True)


def _attach_compiler(module: Any) -> None:
    watch(module, "export", _export)
    watch(module, "optimize", _compile, traceable=True)


def _set_mode(args: Args, keywords: Keywords) -> Leave | None:
    return _tracker.set_mode(args[0], _argument(args, keywords, 1, "mode") is not False)


def _attach_steps() -> None:
    _patch.allow_for_tracing(torch)
    optimizers = sys.modules["torch.optim.optimizer"]
    if hasattr(optimizers, "register_optimizer_step_pre_hook"):
        optimizers.register_optimizer_step_pre_hook(_before_optimizer)
        optimizers.register_optimizer_step_post_hook(_after_optimizer)
        watch(optimizers.Optimizer, "__init__", _optimizer_made)
    watch(torch, "compile", _compile, traceable=True)
    watch(torch.autograd, "backward", _backward)
    watch(torch.nn.Module, "train", _set_mode, traceable=True)
    scaler = getattr(torch.amp, "GradScaler", None) or torch.cuda.amp.GradScaler
    watch(scaler, "step", _scaled_step)


def _attach_data() -> None:
    loaders = sys.modules["torch.utils.data.dataloader"]
    watch(loaders.DataLoader, "__iter__", lambda args, _: _tracker.load())
    iterator = getattr(loaders, "_BaseDataLoaderIter", None)
    watch(iterator, "__next__", lambda args, _: _tracker.load(args[0]))


# Waits


def _backward(args: Args, keywords: Keywords) -> Leave:
    tracker = _tracker
    if tracker.backwards == 0:
        tracker.backward()
    end_wait = _watch_reduction(_argument(args, keywords, 0, "tensors")) if _has_ddp else None
    tracker.backwards += 1

    def leave(result: Any) -> None:
        tracker.backwards -= 1
        if end_wait:
            end_wait(result)

    return leave


def _watch_reduction(roots: Any) -> Leave | None:
    """DDP waits for its all-reduces in a callback that the engine runs after the last gradient.

    Such callbacks run in the order in which they were queued, so one that is queued by the first
    node of the graph marks where the waiting starts.
    """
    root = roots[0] if isinstance(roots, (tuple, list)) and roots else roots
    node = getattr(root, "grad_fn", None)
    compiled = sys.modules.get("torch._dynamo.compiled_autograd")
    traced = getattr(compiled, "compiled_autograd_enabled", False) or (
        compiled and getattr(torch._dynamo.config, "compiled_autograd", False)
    )
    if traced or not hasattr(node, "register_prehook"):
        _tracker.misses_waits = True
        return None
    waits: list[Leave | None] = []

    def gradients_done() -> None:
        waits.append(guarded(_tracker.wait))

    def first_node(gradients: Any) -> None:
        guarded(torch.autograd.Variable._execution_engine.queue_callback, gradients_done)

    if _compiles:
        _patch.hide_from_compiler(gradients_done, first_node)
    handle = node.register_prehook(first_node)  # type: ignore[union-attr]

    def leave(result: Any) -> None:
        handle.remove()
        for end in filter(None, waits):
            end(result)

    return leave


def _ddp_made(args: Args, keywords: Keywords) -> Leave:
    global _has_ddp
    _has_ddp = True
    return lambda _: _tracker.set_up()


def _wait(args: Args, keywords: Keywords) -> Leave | None:
    return _tracker.wait()


def _collective(args: Args, keywords: Keywords) -> Leave | None:
    return None if keywords.get("async_op") else _tracker.wait()


def _attach_waits() -> None:
    if not torch.distributed.is_available():
        return
    for name in COLLECTIVES:
        watch(torch.distributed, name, _collective, traceable=True)
    watch(getattr(torch.distributed, "Work", None), "wait", _wait, traceable=True)
    watch(torch.nn.parallel.DistributedDataParallel, "__init__", _ddp_made)


# Checkpoints


def _path_of(target: Any) -> str | None:
    """None for a buffer in memory."""
    if isinstance(target, (str, bytes, os.PathLike)):
        return os.fsdecode(target)
    if not getattr(target, "_rolled", True):  # fileno() would move a SpooledTemporaryFile to disk.
        return None
    try:
        return f"/proc/self/fd/{target.fileno()}"
    except (AttributeError, OSError, ValueError):
        return None


def _keys(path: str) -> list[str]:
    key = _memory.fingerprint(path)
    return [key] if key else []


def _save(args: Args, keywords: Keywords) -> Leave | None:
    path = _path_of(_argument(args, keywords, 1, "f", "filename"))
    if path is None:
        return None
    return _tracker.save(lambda result: [] if result is FAILED else _keys(path))


def _load(args: Args, keywords: Keywords) -> Leave | None:
    path = _path_of(_argument(args, keywords, 0, "f", "filename"))
    if path is None or torch.utils.data.get_worker_info():
        return None

    def identify(content: Any) -> tuple[list[str], Any] | None:
        if content is FAILED:
            return None
        keys = _keys(path)
        return (keys, content) if _tracker.journal.is_checkpoint(keys, content) else None

    return _tracker.restore(identify)


def _folder_keys(args: Args, keywords: Keywords, by_content: bool, by_place: bool) -> list[str]:
    storage = _argument(args, keywords, 1, "storage_writer", "storage_reader")
    folder = keywords.get("checkpoint_id") or getattr(storage, "path", None)
    if not isinstance(folder, (str, os.PathLike)):
        return []
    keys = _keys(os.path.join(folder, ".metadata")) if by_content else []
    return keys + [_memory.folder_key(os.fspath(folder))] * by_place


def _save_folder(args: Args, keywords: Keywords) -> Leave | None:
    return _tracker.save(lambda r: [] if r is FAILED else _folder_keys(args, keywords, True, True))


def _save_folder_later(args: Args, keywords: Keywords) -> Leave | None:
    return _tracker.save(lambda r: [] if r is FAILED else _folder_keys(args, keywords, False, True))


def _load_folder(args: Args, keywords: Keywords) -> Leave | None:
    state = _argument(args, keywords, 0, "state_dict")
    return _tracker.restore(
        lambda r: ([], None) if r is FAILED else (_folder_keys(args, keywords, True, True), state)
    )


def _module_restored(args: Args, keywords: Keywords) -> Leave | None:
    # Also how a target network or an average is updated, which is part of a step.
    restored = _tracker.journal.restored
    restored.module_loads += 1
    return _tracker.restore(lambda _: ([], None)) if restored.files else None


def _optimizer_restored(args: Args, keywords: Keywords) -> Leave | None:
    _tracker.journal.restored.take_optimizer(_argument(args, keywords, 1, "state_dict"))
    return _tracker.restore(lambda _: ([], None)) if _tracker.journal.restored.files else None


def _scheduler_restored(args: Args, keywords: Keywords) -> Leave:
    return lambda _: _tracker.journal.restored.take_scheduler(args[0])


def _attach_checkpoints() -> None:
    watch(torch, "save", _save, torch.serialization, traceable=True)
    watch(torch, "load", _load, torch.serialization, traceable=True)
    watch(torch.nn.Module, "load_state_dict", _module_restored, traceable=True)
    watch(torch.optim.Optimizer, "load_state_dict", _optimizer_restored)
    for kind in vars(torch.optim.lr_scheduler).values():
        if isinstance(kind, type) and hasattr(kind, "get_last_lr"):  # noqa: SIM102
            if "load_state_dict" in vars(kind):
                watch(kind, "load_state_dict", _scheduler_restored)


def _attach_distributed_checkpoints(package: Any) -> None:
    saver = getattr(package, "state_dict_saver", None)
    loader = getattr(package, "state_dict_loader", None)
    for name, probe in (("save", _save_folder), ("save_state_dict", _save_folder)):
        watch(package, name, probe, saver)
    watch(package, "async_save", _save_folder_later, saver)
    for name in ("load", "load_state_dict"):
        watch(package, name, _load_folder, loader)


def _attach_state_dicts(module: Any) -> None:
    # It runs an optimizer step with no effect, to have a state to load into.
    watch(module, "_init_optim_state", lambda *_: _tracker.muted())


def _attach_safetensors(module: Any) -> None:
    watch(module, "save_file", _save)
    watch(module, "load_file", _load)


# Trainers, which know their own step numbers


def _add_callback(module: Any, method: str, ours: str) -> None:
    def probe(args: Args, keywords: Keywords) -> None:
        importlib.import_module(ours)._add_to(args[0])

    watch(module.Trainer, method, probe)


def _attach_other_packages() -> None:
    when_imported("torch.distributed.checkpoint", _attach_distributed_checkpoints)
    when_imported("torch.distributed.checkpoint.state_dict", _attach_state_dicts)
    when_imported("torch.export", lambda module: watch(module, "export", _export))
    when_imported("torch._dynamo", _attach_compiler)
    when_imported("safetensors.torch", _attach_safetensors)
    when_imported(
        "transformers.trainer", lambda m: _add_callback(m, "train", "jobmeter.huggingface")
    )
    for package in ("lightning.pytorch", "pytorch_lightning"):
        name = f"{package}.trainer.trainer"
        when_imported(name, lambda m: _add_callback(m, "fit", "jobmeter.lightning"))


def _start_afresh() -> None:
    global _tracker
    _watch_forward(False)
    _tracker = Tracker(_watch_forward)


def attach() -> None:
    global _attached
    if _attached:
        return
    _attached = True
    _start_afresh()
    # A child of fork is a loader's worker or a rank of its own, with no steps so far.
    os.register_at_fork(after_in_child=lambda: guarded(_start_afresh))
    for part in (
        _log.watch_program,
        _attach_steps,
        _attach_data,
        _attach_waits,
        _attach_checkpoints,
        _attach_other_packages,
    ):
        guarded(part)
