"""What `jobmeter run -e torch,goodput` puts on PYTHONPATH.

Every Python of the job runs this as it starts, so it must suit Python 2 as well.
"""

import os
import sys

SHIM = os.path.dirname(__file__)
HOOKS = os.environ.get("JOBMETER_PYTHON_HOOKS")

# A run inside a run may bring a second copy of this file.
if HOOKS and sys.hexversion >= 0x03090000 and "_jobmeter_hooks" not in sys.modules:
    import _jobmeter_hooks

    sys.meta_path.insert(0, _jobmeter_hooks.Finder(HOOKS.split(":")))

# Leave sys.path as it would have been, and run the sitecustomize that this one hides.
sys.path[:] = [folder for folder in sys.path if folder != SHIM]
this = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError as error:
    # Its own errors go on to the site module, which treats them as it always has.
    if getattr(error, "name", str(error).rpartition(" ")[2]) != __name__:
        raise
    sys.modules[__name__] = this
