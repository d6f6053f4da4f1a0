"""A JAX job for Google's library and Orbax's cloud logger, which knows nothing of jobmeter.

compat_orbax.py FOLDER STEP_TO_DIE_AT
"""

import json
import os
import signal
import sys
import time

folder, fatal_step = sys.argv[1], int(sys.argv[2])

# Either library may be imported first.
if fatal_step < 0:
    __import__("ml_goodput_measurement")

import jax  # noqa: E402
import jax.numpy as jnp  # noqa: E402
import orbax.checkpoint as ocp  # noqa: E402
from ml_goodput_measurement import goodput, monitoring  # noqa: E402


class Printer(ocp.logging.AbstractLogger):
    def log_entry(self, entry):
        print(json.dumps(entry), flush=True)


recorder = goodput.GoodputRecorder("llm", "goodput_llm", jax.process_index() == 0)
monitor = monitoring.GoodputMonitor(
    "llm", "goodput_llm", f"{folder}/tb", 0.2, True, include_badput_breakdown=True
)
monitor.start_goodput_uploader()
recorder.record_job_start_time()
recorder.record_training_preparation_start_time()
cloud = ocp.logging.CloudLogger(
    options=ocp.logging.CloudLoggerOptions(job_name="llm", logger_name="goodput_llm")
)
manager = ocp.CheckpointManager(
    f"{folder}/checkpoints",
    options=ocp.CheckpointManagerOptions(enable_async_checkpointing=False),
    logger=ocp.logging.CompositeLogger(cloud, Printer()),
)
state = {"weights": jnp.zeros((512, 512))}
first = 0
if (saved := manager.latest_step()) is not None:
    state = manager.restore(saved, args=ocp.args.StandardRestore(state))
    first = saved + 1
recorder.record_training_preparation_end_time()

for step in range(first, 12):
    recorder.record_step_start_time(step)
    if step == fatal_step:
        os.kill(os.getpid(), signal.SIGKILL)
    state = {"weights": state["weights"] + 1}
    time.sleep(0.05)
    if step % 4 == 3:
        manager.save(step, args=ocp.args.StandardSave(state))
assert float(state["weights"][0, 0]) == 12
recorder.record_job_end_time()
monitor.stop_goodput_uploader()
