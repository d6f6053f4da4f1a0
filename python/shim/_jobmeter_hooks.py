"""The import hooks behind `jobmeter run -e torch,goodput`.

They import nothing until the job asks for a module of theirs, and stay silent: only `python -v`
shows why one failed. The job's own jobmeter is used if it has one, else the copy beside this file.
"""

from __future__ import annotations

import _thread
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any

LENT = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
GOOGLE = "ml_goodput_measurement"


def explain() -> None:
    if sys.flags.verbose:
        __import__("traceback").print_exc()


class GoogleLoader:
    def __init__(self, compat: Any) -> None:
        self.compat = compat

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, placeholder: Any) -> None:
        # An import yields whatever it then finds in sys.modules.
        del sys.modules[GOOGLE]
        self.compat.install()


class TorchLoader:
    """Wraps torch's loader for one import, and leaves no trace in the module."""

    def __init__(self, loader: Any) -> None:
        self.loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "loader"), name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self.loader
        self.loader.exec_module(module)
        try:
            __import__("jobmeter.torch").torch.install()
        except Exception:
            explain()


class Finder:
    def __init__(self, hooks: list[str]) -> None:
        self.finders = {"jobmeter": self.find_jobmeter}
        if "torch" in hooks:
            self.finders["torch"] = self.find_torch
        if "goodput" in hooks:
            self.finders[GOOGLE] = self.find_google
        self.busy: set[tuple[str, int]] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self.finders:
            return None
        # Another library's finder may ask all the others in turn, as this one does.
        search = (name, _thread.get_ident())
        if search in self.busy:
            return None
        self.busy.add(search)
        try:
            return self.finders[name]()
        finally:
            self.busy.discard(search)

    def find_elsewhere(self, name: str) -> ModuleSpec | None:
        for finder in sys.meta_path:
            spec = finder.find_spec(name, None) if hasattr(finder, "find_spec") else None
            # A mere folder of that name gives a spec with no origin.
            if spec and spec.origin:
                return spec
        return None

    def find_jobmeter(self) -> ModuleSpec | None:
        from importlib.machinery import PathFinder

        return self.find_elsewhere("jobmeter") or PathFinder.find_spec("jobmeter", [LENT])

    def find_torch(self) -> ModuleSpec | None:
        spec: Any = self.find_elsewhere("torch")
        if spec and hasattr(spec.loader, "exec_module"):
            spec.loader = TorchLoader(spec.loader)
        return spec or None

    def find_google(self) -> ModuleSpec | None:
        from importlib.machinery import ModuleSpec

        try:
            loader: Any = GoogleLoader(__import__("jobmeter.compat").compat)
        except Exception:
            explain()
            return None
        return ModuleSpec(GOOGLE, loader, is_package=True)
