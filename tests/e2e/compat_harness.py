"""Runs scripts against jobmeter.compat, each in a Python of its own."""

import json
import sys
import textwrap

from harness import BUILD, JOBMETER, PROGRAMS

ENV = {"PYTHONPATH": f"{BUILD}/python:{PROGRAMS}", "PYTHONDONTWRITEBYTECODE": "1"}
PRELUDE = """
import ctypes, datetime, json, os, signal, sys, time
from compat_kit import *
from jobmeter.compat import *
"""


def script(jm, code, run=None, env=None, python=sys.executable, **options):
    """Returns what the script showed, a value a line, and its standard error.

    `run` is the flags of a `jobmeter run` around it.
    """
    around = [] if run is None else [JOBMETER, "run", "--quiet", *run, "--"]
    command = [*around, python, "-c", PRELUDE + textwrap.dedent(code)]
    done = jm.execute(*command, env=ENV | (env or {}), **options)
    return [json.loads(line) for line in done.stdout.splitlines()], done.stderr


def shown(jm, code, **options):
    """What the script showed; it must not have warned."""
    values, warnings = script(jm, code, **options)
    assert warnings == ""
    return values
