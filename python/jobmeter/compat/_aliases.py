"""Answers to the names of Google's modules."""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

from . import (
    checkpoint_logger,
    goodput,
    goodput_elastic,
    goodput_utils,
    measurement,
    monitoring,
    monitoring_elastic,
)

_MODULES = (goodput, goodput_elastic, goodput_utils, measurement, monitoring, monitoring_elastic)

# Orbax has kept its cloud logger in both places.
_ORBAX_LOGGERS = (
    "orbax.checkpoint._src.logging.cloud_logger",
    "orbax.checkpoint.logging.cloud_logger",
)


def _package(name: str) -> ModuleType:
    package = ModuleType(name, "Google's goodput API, as jobmeter.compat provides it.")
    package.__spec__ = ModuleSpec(name, None, is_package=True)
    # With no path, a module that is missing here cannot come from an installed copy of Google's.
    package.__path__ = []
    for module in _MODULES:
        short_name = module.__name__.rpartition(".")[2]
        vars(package)[short_name] = sys.modules[f"{name}.{short_name}"] = module
    sys.modules[name] = package
    return package


def _replace_orbax_logger() -> None:
    for name in _ORBAX_LOGGERS:
        sys.modules[name] = checkpoint_logger
    if loaded := sys.modules.get("orbax.checkpoint.logging"):
        vars(loaded).update(
            CloudLogger=checkpoint_logger.CloudLogger,
            CloudLoggerOptions=checkpoint_logger.CloudLoggerOptions,
        )


def install() -> None:
    """Makes `import ml_goodput_measurement`, and Orbax's CloudLogger, resolve to jobmeter's."""
    root = _package("ml_goodput_measurement")
    vars(root)["src"] = _package("ml_goodput_measurement.src")
    _replace_orbax_logger()
