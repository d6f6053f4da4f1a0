"""Finds the steps, data loads, checkpoints and waits of an unmodified PyTorch program."""

__all__ = ["install"]


def install() -> None:
    """What `jobmeter run -e torch` calls once torch is imported. A second call does nothing."""
    from ._patch import guarded

    def attach() -> None:
        from . import _hooks

        _hooks.attach()

    guarded(attach)
